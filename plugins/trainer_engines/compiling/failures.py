"""Why a pass is not compiled."""

import re


class Uncompilable(BaseException):
    """The text is a reason. It is no `Exception`, so that no layer's handler swallows it."""


def first_line(error: BaseException) -> str:
    """Of its message, or of the errors in a compiler's output."""
    cause = getattr(error, "inner_exception", error)
    lines = re.findall(r"error: .*", str(getattr(cause, "output", "")))
    lines += str(cause).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(cause).__name__
