"""Finds the C++ compiler, without torch."""

import os
import shutil

#: Inductor can use it, but our own kernels are written in GCC's and Clang's vector types.
MICROSOFTS = "cl"


def find_compiler() -> str | None:
    names = [os.environ["CXX"]] if "CXX" in os.environ else ["g++", "clang++", MICROSOFTS]
    return next(filter(shutil.which, names), None)


def missing() -> str:
    """The reason to give if none is found."""
    advice = f' "{os.environ["CXX"]}", which CXX names' if "CXX" in os.environ else ""
    return f"there is no C++ compiler{advice}"
