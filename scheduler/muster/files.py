"""Reads the files that users name. Each read has a limit, so that a huge or endless file gets a quick error."""

import sys
from collections.abc import Iterator
from pathlib import Path

from muster.codec.text import decode
from muster.model.errors import InputError

_CHUNK = 2**20


def chunks(path: Path | None, limit: int) -> Iterator[bytes]:
    """Yields a file's bytes in pieces, or those of standard input for None. The caller names the file in an error."""
    size = 0
    try:
        with path.open("rb") if path else sys.stdin.buffer as file:
            while chunk := file.read(_CHUNK):
                if (size := size + len(chunk)) > limit:
                    raise InputError(f"it is past the limit of {limit:,} bytes")
                yield chunk
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None


def read_text(path: Path, limit: int) -> str:
    try:
        return decode(b"".join(chunks(path, limit)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
