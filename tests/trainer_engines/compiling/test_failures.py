import pytest
from torch._inductor.exc import CppCompileError

from trainer_engines.compiling.failures import first_line

OUTPUT = "In file included from a.cpp:1:\na.h:2: fatal error: omp.h: No such file\nterminated."


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (CppCompileError(["g++", "a.cpp"], OUTPUT), "error: omp.h: No such file"),
        (ValueError("\nno shape.\nMore of it."), "no shape"),
        (MemoryError(), "MemoryError"),
    ],
)
def test_the_reason_is_one_line_that_names_the_cause(error, reason):
    assert first_line(error) == reason
