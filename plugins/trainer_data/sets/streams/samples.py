"""A table in parts as a `Stream`: a survey to learn from, and passes over all rows."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from trainer.api import ConfigError, DataRequest, Samples, Stream, warn
from trainer_data.encoders.cells import Array
from trainer_data.readers.table_file import NoRows
from trainer_data.sets.streams.parts import Chunk, Piece, chunks_of, pieces_of
from trainer_data.sets.streams.shuffling import Rows, shuffled
from trainer_data.sets.streams.survey import survey
from trainer_data.sets.tables.options import TableOptions
from trainer_data.sets.tables.samples import completed, inputs_for, samples_and_rows

_MOST_WARNINGS = 5


def read(given: TableOptions, request: DataRequest) -> Stream:
    settings = completed(given, request)
    if settings.held_fold():
        raise ConfigError("a table in parts has no folds.", "path")
    pieces = pieces_of(settings.file)
    trains = given == request.blueprint.settings.data_sets.get("train_set") and request.needs_labels
    if not trains and request.fitted:
        return Stream(_Passes(pieces, settings, request, {}).in_order)
    found = survey(chunks_of(pieces), settings.file, [*settings.label, *settings.categorical])
    share = settings.validation_split
    if found.rows > found.table.rows:
        share = min(share * found.rows / found.table.rows, 0.5)
    splitting = settings.model_copy(update={"validation_split": share})
    samples, rows = samples_and_rows(found.table, splitting, request, inputs_for(request))
    parts, numbers = found.origins[rows[samples.split[1] if samples.split else []]].T
    held = {path: numbers[parts == place] for place, path in enumerate(found.parts)}
    learnt = replace(
        request,
        blueprint=request.blueprint.fitted_to(samples.fitted),
        fitted=samples.fitted,
        classes=samples.classes,
        other_classes=samples.other_classes,
    )
    passes = _Passes(pieces, settings, learnt, held)
    return Stream(passes.shuffled if trains else passes.in_order, samples)


class _Passes:
    def __init__(
        self,
        pieces: Sequence[Piece],
        settings: TableOptions,
        request: DataRequest,
        held: Mapping[Path, Array],
    ) -> None:
        """`held` has each part's validation rows."""
        self._pieces, self._request, self._held = pieces, request, held
        self._settings = settings.model_copy(update={"validation_split": 0})
        self._said: set[str] = set()
        #: Those of the inputs and of the labels, in the order of a piece's arrays.
        self._names: Sequence[Sequence[str]] = ()

    def in_order(self, number: int) -> Iterator[Samples]:
        return map(self._as_samples, self._encoded(self._pieces))

    def shuffled(self, number: int) -> Iterator[Samples]:
        seeds = np.random.SeedSequence([self._request.blueprint.settings.model.seed, number])
        random = np.random.RandomState(seeds.generate_state(4))
        pieces = [self._pieces[place] for place in random.permutation(len(self._pieces))]
        mixed = shuffled(self._encoded(pieces), self._settings.shuffle_buffer, random)
        return map(self._as_samples, mixed)

    def _encoded(self, pieces: Sequence[Piece]) -> Iterator[Rows]:
        for chunk in chunks_of(pieces):
            try:
                samples, rows = self._samples_of(chunk)
            except NoRows as error:
                self._say(f"{error} They are left out.")
                continue
            kept = np.flatnonzero(~np.isin(chunk.first + rows, self._held.get(chunk.part, ())))
            inputs = samples.inputs if isinstance(samples.inputs, Mapping) else {"": samples.inputs}
            labels = samples.labels if isinstance(samples.labels, Mapping) else {}
            weights = [] if samples.weights is None else [samples.weights]
            self._names = list(inputs), list(labels)
            if len(kept):
                yield [np.asarray(c[kept]) for c in (*inputs.values(), *labels.values(), *weights)]

    def _as_samples(self, rows: Rows) -> Samples:
        columns = iter(rows)
        inputs, labels = ({name: next(columns) for name in side} for side in self._names)
        return Samples(inputs.get("", inputs), labels or None, weights=next(columns, None))

    def _samples_of(self, chunk: Chunk) -> tuple[Samples, Array]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = samples_and_rows(
                chunk.table, self._settings, self._request, inputs_for(self._request)
            )
        for warning in caught:
            self._say(str(warning.message))
        return result

    def _say(self, message: str) -> None:
        """Each of a thousand chunks might have the same to say, in each pass."""
        if message not in self._said and len(self._said) < _MOST_WARNINGS:
            self._said.add(message)
            warn(message)
