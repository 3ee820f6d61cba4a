"""Decodes each file once, in threads, and names those that are broken."""

import os
import sys
import time
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from trainer.api import Column, DataError, Port, listing, warn
from trainer_data.encoders.cells import Array
from trainer_data.readers.table_file import how_to_set
from trainer_data.sets.files.storage import Store

_THREADS = min(os.cpu_count() or 1, 16)
#: A thread is given as many files as make about this many values, within these bounds.
_VALUES_IN_A_TASK, _MOST_IN_A_TASK = 10**6, 32
#: A log has no bar, but a line this often.
_SECONDS_BETWEEN_LINES = 3


class Files(NamedTuple):
    """A file for each sample."""

    paths: Sequence[Path]
    #: As `ColumnType.decode`.
    decode: Callable[[Path], tuple[Array, str]]
    #: The number of values that it gives.
    size: int


class Decoded(NamedTuple):
    #: One for each of the `Files`.
    columns: list[Column]
    #: The samples that they have.
    kept: Array


#: What has become of a sample's files.
_Outcome = list[tuple[Array, str]] | DataError


def files_for(port: Port, paths: Sequence[Path]) -> Files:
    """Decoded by the input's column type, into the layout of the user's arrays."""
    assert port.reads
    kind = port.reads.type

    def decode(file: Path) -> tuple[Array, str]:
        sample, remark = kind.decode(file)
        return (np.moveaxis(sample, 0, -1) if port.channels_last else sample), remark

    return Files(paths, decode, port.spec.size)


def decode_all(
    sources: Sequence[Files], skips_broken: bool, locate: Callable[[int], str] | None = None
) -> Decoded:
    """`locate` gives the place of a sample in the table that names its files."""
    count = len(sources[0].paths)
    stores, kept = [Store(count) for _ in sources], []
    broken, remarks = [], defaultdict(list)
    with closing(_outcomes(sources, count)) as outcomes:
        for row, outcome in enumerate(_with_progress(outcomes, count)):
            if isinstance(outcome, DataError):
                broken.append(f"{locate(row)}: {outcome}" if locate else str(outcome))
                refuse_broken(broken[0], skips_broken)
                continue
            kept.append(row)
            for store, source, (sample, remark) in zip(stores, sources, outcome, strict=True):
                store.append(sample)
                if remark:
                    remarks[remark].append(source.paths[row])
    report_broken(broken, count)
    for remark, files in remarks.items():
        warn(f"{len(files):,} of {count:,} files {remark}: {listing(files, 2)}.")
    return Decoded([store.column() for store in stores], np.array(kept))


def refuse_broken(problem: str, skips_broken: bool) -> None:
    if not skips_broken:
        advice = f"To leave such files out, set {how_to_set('skip_broken', 'true')}"
        raise DataError(f"{problem} {advice}")


def report_broken(problems: Sequence[str], count: int) -> None:
    if len(problems) == count:
        raise DataError(f"none of the {count:,} files can be read. {problems[0]}")
    if problems:
        lines = "".join(f"\n  {problem}" for problem in problems[:20])
        more = f"\n  and {len(problems) - 20:,} more" if len(problems) > 20 else ""
        warn(f"skip_broken leaves out {len(problems):,} of {count:,} samples:{lines}{more}")


def _with_progress(outcomes: Iterator[_Outcome], count: int) -> Iterator[_Outcome]:
    if sys.stderr.isatty():
        yield from tqdm(outcomes, "decoding", count, leave=False, unit="file", delay=0.5)
        return
    last = time.monotonic()
    for done, outcome in enumerate(outcomes):
        if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(f"decoding  {done:,}/{count:,} files", file=sys.stderr)
        yield outcome


def _outcomes(sources: Sequence[Files], count: int) -> Generator[_Outcome, None, None]:
    """In order. Only a few tasks are ahead, so that their results take little memory."""
    size = sum(source.size for source in sources)
    step = min(max(_VALUES_IN_A_TASK // size, 1), _MOST_IN_A_TASK)

    def decode(rows: range) -> list[_Outcome]:
        return [_outcome(sources, row) for row in rows]

    ahead: deque[Future[list[_Outcome]]] = deque()
    with warnings.catch_warnings(), ThreadPoolExecutor(_THREADS) as pool:
        warnings.filterwarnings("ignore", module="PIL")  # About metadata, which is not used.
        for start in range(0, count, step):
            ahead.append(pool.submit(decode, range(count)[start : start + step]))
            if len(ahead) > 2 * _THREADS:
                yield from ahead.popleft().result()
        for task in ahead:
            yield from task.result()


def _outcome(sources: Sequence[Files], row: int) -> _Outcome:
    samples = []
    for source in sources:
        try:
            samples.append(source.decode(source.paths[row]))
        except DataError as error:
            return error
        except OSError as error:
            return DataError(f"cannot read {source.paths[row]}: {error.strerror or error}.")
    return samples
