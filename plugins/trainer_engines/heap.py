"""Spares a run the housekeeping of the process's memory."""

import ctypes
import gc
import itertools
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from trainer.api import Blueprint, Engine

KEEP_FREED_MEMORY, FREEZE_IMPORTS = "keep_freed_memory", "freeze_imports"
_RUNS = itertools.count()

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# The values that glibc moves to by itself once large blocks have been freed.
_LARGEST_HEAP_BLOCK = 32 * 2**20
_USUAL_TRIM_THRESHOLD = 2 * _LARGEST_HEAP_BLOCK
_LARGEST_FRUGAL_BLOCK = 64 * 2**10


class Heap(Engine):
    """Stops glibc from giving each step's activations back to the kernel, only to ask again.

    Page faults otherwise take a fifth of a convolutional net's time.
    """

    name = "heap"
    gives_way = internal = True
    rewrites = (KEEP_FREED_MEMORY,)

    @contextmanager
    def running(self, blueprint: Blueprint, *, frugal: bool) -> Iterator[None]:
        """When `frugal`, large blocks do go back, since holes in the heap could break a budget."""
        is_wanted = frugal or KEEP_FREED_MEMORY not in blueprint.rewrites_off
        if not is_wanted or platform.libc_ver()[0] != "glibc":
            yield
            return
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_FRUGAL_BLOCK if frugal else _LARGEST_HEAP_BLOCK)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        if frugal:
            libc.malloc_trim(0)
        try:
            yield
        finally:
            libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_HEAP_BLOCK)
            libc.mallopt(_M_TRIM_THRESHOLD, _USUAL_TRIM_THRESHOLD)
            libc.malloc_trim(0)


class Garbage(Engine):
    """Hides the objects that importing torch has made, which Python takes 0.2 s to go through."""

    name = "garbage"
    gives_way = internal = True
    rewrites = (FREEZE_IMPORTS,)

    @contextmanager
    def running(self, blueprint: Blueprint, *, frugal: bool) -> Iterator[None]:
        # Only the first run does, since later ones would hide the garbage of those before them.
        if FREEZE_IMPORTS in blueprint.rewrites_off or gc.get_freeze_count() or next(_RUNS):
            yield
            return
        gc.freeze()
        try:
            yield
        finally:
            gc.unfreeze()
