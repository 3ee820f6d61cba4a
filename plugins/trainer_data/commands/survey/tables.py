"""Finds the keys that a table needs, and what a model for it must be like."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trainer.api import ConfigError, DataError, Registry, as_items, listing
from trainer_data.commands.survey.file_columns import FileColumns
from trainer_data.commands.survey.leaks import warn_of_leaks
from trainer_data.commands.survey.markers import warn_of_markers
from trainer_data.commands.survey.results import COMMON_KEYS, Column, Medium, Survey, Values
from trainer_data.commands.survey.roles import Role, is_id_name, role_of, role_of_label
from trainer_data.commands.survey.spellings import other_spellings
from trainer_data.commands.survey.splits import split_hints
from trainer_data.commands.survey.targets import as_targets, holds_classes, read_label
from trainer_data.encoders.cells import NO_VALUE, Array, Cells
from trainer_data.encoders.dates import NO_DATE, seconds
from trainer_data.encoders.types import Category, Date, Number
from trainer_data.readers.tables import Table, open_table
from trainer_data.sets.kinds import Csv
from trainer_data.sets.tables.column_types import TEXT, ColumnTypes, sample_of
from trainer_data.sets.tables.features import feature_columns
from trainer_data.sets.tables.rows import Selection
from trainer_data.sets.tables.windows.selection import TimedSelection

_PLAIN_TYPES = (Number.name, Category.name)


def survey_table(
    path: Path, label: Sequence[str], task: str | None, keys: Mapping[str, Any], registry: Registry
) -> Survey:
    """`keys` are those of `[train_set]` that the user has set."""
    draft = _Draft(path, label, keys, ColumnTypes(registry))
    draft.assign_roles()
    draft.merge_spellings(task)
    if draft.settings.window:
        draft.fill_gaps()
    selection = draft.select()
    labels = {name: read_label(selection, name, task) for name in draft.labels}
    first = labels[draft.labels[0]]
    train = selection.split(first.numbers if first.are_codes else None).train
    if draft.settings.window:
        return _of_windows(draft, selection, labels, train)
    return _of_rows(draft, selection, labels)


def label_names(table: Table, label: Sequence[str]) -> list[str]:
    """Each of `label` is a column, or a list of them."""
    wanted = [name for text in label for name in ([text] if text in table else as_items(text))]
    if not wanted:
        raise ConfigError(f"say what to predict with --label: one of {listing(table.names, 40)}.")
    return table.find_all(wanted)


class _Draft:
    """The keys of `[train_set]`, while they are being found."""

    def __init__(
        self, path: Path, label: Sequence[str], keys: Mapping[str, Any], types: ColumnTypes
    ) -> None:
        self._keys: dict[str, Any] = {"path": path, "label": [], **keys}
        self._types, self.reasons = types, list[str]()
        settings = self.settings
        self._table = table = open_table(settings.file)
        self._keys["label"] = self.labels = label_names(table, label or settings.label)
        self._features = feature_columns(table, settings, self.labels)
        self._declared = types.declared(table, settings)
        self.media = [] if settings.window else self._file_columns()
        self._features = [n for n in self._features if n not in {m.column for m in self.media}]
        columns = dict.fromkeys([*self._features, *self.labels])
        self._cells = Cells(
            table, [n for n in columns if n not in self._declared], settings.decimal
        )

    @property
    def settings(self) -> Csv:
        return Csv.parse({**COMMON_KEYS, **self._keys})

    @property
    def sections(self) -> dict[str, dict[str, Any]]:
        return {"train_set": {"type": Csv.name, **self._keys}}

    def assign_roles(self) -> None:
        roles = dict(self._roles())
        self._take_words_if_all_else_fails(roles)
        ids = sorted((n for n in roles if roles[n].key == "id"), key=is_id_name, reverse=True)
        for name in ids[0 if self.settings.id else 1 :]:
            roles[name] = Role("ignore", "is an identifier")
        left_out = {n: role.reason for n, role in roles.items() if role.key in ("id", "ignore")}
        if self.settings.features:  # The user has chosen them.
            roles = {name: role for name, role in roles.items() if name not in left_out}
        elif len(left_out) == len(self._features) and not self.media:
            reasons = listing(f'"{name}" {why}' for name, why in left_out.items())
            source = self._table.source
            raise DataError(f"{source} has no column that could be a feature: {reasons}.")
        for name, (key, reason) in roles.items():
            if key == "id":
                self._keys[key] = name
            elif key:
                self._keys[key] = [*self._table.find_all(getattr(self.settings, key)), name]
            if key and reason:
                self.reasons.append(f'{key}: "{name}" {reason}.')

    def merge_spellings(self, task: str | None) -> None:
        names = [name for name in self.labels if holds_classes(self._cells, name, task)]
        renamed = dict(other_spellings(self._cells, names))
        if renamed and not self.settings.rename_classes:
            self._keys["rename_classes"] = [f"{old} -> {new}" for old, new in renamed.items()]
            spellings = listing(f'"{old}" is "{new}"' for old, new in renamed.items())
            self.reasons.append(f"rename_classes: {spellings}.")

    def fill_gaps(self) -> None:
        cells, categories = self._cells, self._table.find_all(self.settings.categorical)
        for name in [*feature_columns(self._table, self.settings, self.labels), *self.labels]:
            among_numbers = name not in categories and cells.holds_numbers(name)
            if cells.empty(name, among_numbers=among_numbers).any():
                self._keys.setdefault("missing", "mean")

    def select(self) -> Selection:
        types = None if self.settings.window else self._types
        kind = TimedSelection if self.settings.follows_time else Selection
        settings, table = self.settings, self._table
        if self.media:
            names = feature_columns(table, settings, self.labels)
            names = [name for name in names if name in self._features]
            settings = settings.model_copy(update={"features": tuple(names), "ignore": ()})
        known = () if self.media and not settings.features else None
        return kind(table, settings, self.labels, known, types=types)

    def _file_columns(self) -> list[Medium]:
        names = [name for name in self._features if name not in self._declared]
        found = FileColumns(self._table, names, self.settings, self._types)
        if found.folder:
            self._keys["files_in"] = found.folder
        return found.media

    def _take_words_if_all_else_fails(self, roles: dict[str, Role]) -> None:
        """Titles and names are too short to count as text beside other columns."""
        left_out = [name for name, role in roles.items() if role.key in ("id", "ignore")]
        if len(left_out) == len(self._features) and not (self.media or self.settings.window):
            for name in (name for name in left_out if self._table.has_text(name)):
                cells = sample_of(self._table, name)
                if 3 * sum(" " in cell for cell in cells) > len(cells):
                    roles[name] = Role("text")

    def _roles(self) -> Iterator[tuple[str, Role]]:
        """Of the columns that nothing else gives a type."""
        one_hot, cells = bool(self.settings.window), self._cells
        for name in self._features:
            if name in self._declared:
                continue
            if name in self.labels:  # In a time series, its past is a feature.
                yield name, role_of_label(cells, name)
            elif one_hot or (kind := self._types.shown_by(cells, name).name) in _PLAIN_TYPES:
                yield name, role_of(cells, name, one_hot=one_hot)
            elif kind == TEXT:
                yield name, Role("text")


def _of_rows(draft: _Draft, selection: Selection, labels: Mapping[str, Values]) -> Survey:
    cells, settings, types = selection.cells, selection.settings, selection.types
    documents = [name for name, kind in types.items() if kind.reads == "documents"]
    features = {name: _values(selection, name) for name in types if name not in documents}
    amounts = [name for name, kind in types.items() if kind.name == Number.name]
    warn_of_markers(cells, [*(n for n in labels if not labels[n].are_codes), *amounts])
    for name, label in labels.items():
        warn_of_leaks(cells.table.source, features, name, label)
    columns = [
        Column(name, types[name].name, int(np.isfinite(np.unique(values.numbers)).sum()))
        for name, values in features.items()
    ]
    dates = [column.name for column in columns if column.type == Date.name]
    hints = [] if settings.group or settings.time else list(split_hints(features, dates))
    samples, targets = len(selection.starts), as_targets(labels)
    media = [*draft.media, *(Medium(types[n], n, sample_of(cells.table, n)) for n in documents)]
    return Survey(draft.sections, samples, targets, None, columns, draft.reasons, hints, media)


def _of_windows(
    draft: _Draft, selection: Selection, labels: Mapping[str, Values], train: Array
) -> Survey:
    features = selection.learn(train)
    warn_of_markers(selection.cells, [f.name for f in features if f.categories is None])
    shape = (1, selection.length, sum(feature.width for feature in features))
    columns = [Column(f.name, Category.name, f.width) for f in features if f.categories is not None]
    samples = len(selection.starts)
    return Survey(draft.sections, samples, as_targets(labels), shape, columns, draft.reasons)


def _values(selection: Selection, name: str) -> Values:
    cells, form = selection.cells, selection.types[name].reads
    if form == "numbers":
        numbers = cells.numbers(name)
    elif form == "dates":
        times = seconds(cells, name, selection.settings.date_order)
        numbers = np.where(times == NO_DATE, np.nan, times)
    else:
        words, codes = cells.words(name)
        # `None` and `-` may be answers.
        gaps = np.array(
            [word.lower() in NO_VALUE and word.lower() not in ("none", "-") for word in words]
        )
        numbers = np.where(gaps[codes], np.nan, codes)
    return Values(numbers[selection.starts], are_codes=form == "text")
