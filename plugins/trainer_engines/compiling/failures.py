"""Why a pass is not compiled."""


class Uncompilable(BaseException):
    """The text is a reason. It is no `Exception`, so that no layer's handler swallows it."""


def first_line(error: BaseException) -> str:
    cause = getattr(error, "inner_exception", error)
    return str(cause).strip().partition("\n")[0].rstrip(".") or type(cause).__name__
