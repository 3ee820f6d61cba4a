"""Plain text for people. Results are printed on standard output, and messages are said."""

import io
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from trainer.team import Team

_WIDTH = 100


@contextmanager
def escaping_unprintable() -> Iterator[None]:
    """What a console's encoding lacks is printed as `\\u732b`. JSON is ASCII already."""
    with ExitStack() as stack:
        for stream in (sys.stdout, sys.stderr):
            if not isinstance(stream, io.TextIOWrapper):
                continue
            # That pair prints anything, and passes on the bytes of a path as they are.
            if (stream.encoding, stream.errors) != ("utf-8", "surrogateescape"):
                stack.callback(stream.reconfigure, errors=stream.errors)
                stream.reconfigure(errors="backslashreplace")
        yield


def say(message: object) -> None:
    """Print on standard error, once however many processes `torchrun` has started."""
    if Team.of_this_process().leads:
        print(message, file=sys.stderr)


def table(rows: Sequence[Sequence[str]], *, indent: int = 0) -> str:
    """Rows in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(" " * indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def wrapped(text: str, indent: int, hanging: int = 2) -> str:
    first, rest = " " * indent, " " * (indent + hanging)
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
