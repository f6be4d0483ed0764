"""Adds a finalizer to an object in Kubernetes' protobuf encoding, and leaves every other byte as it is.

A write in JSON makes the API server encode the whole object again. That changes the bytes of a claim's opaque
parameters if their author wrote them with spaces. The server then refuses the write, since the spec is immutable.
"""

PREFIX = b"k8s\0"
_OBJECT, _METADATA, _FINALIZERS = 2, 1, 14
"""The numbers of fields: in the envelope, in any object, and in its metadata."""
_LENGTH_DELIMITED = 2


def with_finalizer(encoded: bytes, finalizer: str) -> bytes:
    """A message that appears twice is merged, so more metadata can simply follow the object's own."""
    parts, position = [PREFIX], len(PREFIX)
    while position < len(encoded):
        tag, position = _read_number(encoded, position)
        length, position = _read_number(encoded, position)
        value, position = encoded[position : position + length], position + length
        more = _field(_METADATA, _field(_FINALIZERS, finalizer.encode())) if tag >> 3 == _OBJECT else b""
        parts.append(_field(tag >> 3, value + more))
    return b"".join(parts)


def _field(number: int, value: bytes) -> bytes:
    return _number(number << 3 | _LENGTH_DELIMITED) + _number(len(value)) + value


def _number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _number(value >> 7)


def _read_number(encoded: bytes, position: int) -> tuple[int, int]:
    if encoded[position] < 0x80:
        return encoded[position], position + 1
    rest, end = _read_number(encoded, position + 1)
    return encoded[position] & 0x7F | rest << 7, end
