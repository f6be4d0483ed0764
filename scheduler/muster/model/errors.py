"""Errors that a person can act on."""


class MusterError(Exception):
    """Ends a command with one line and `status`, never a traceback."""

    status = 1

    def line(self) -> str:
        return printable(str(self))


class InputError(MusterError):
    """Something that a user wrote cannot be used. The message names the field and the cause."""

    status = 2


def printable(text: str) -> str:
    """Users' text on one line, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() else " " if c.isspace() else repr(c)[1:-1] for c in text)
