"""Notices rows that a random validation split would flatter: grouped, or in order of time."""

import re
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from trainer_data.commands.survey.results import Values
from trainer_data.commands.survey.roles import is_id_name, words_of
from trainer_data.encoders.cells import Array

_TIME_NAME = re.compile(r"(^| )(year|date|time|timestamp)$")
_MEMBER_NAME = re.compile(r"(patient|subject|participant|person|user|customer|household|session)")
_FEWEST_GROUPS = 10


def split_hints(features: Mapping[str, Values], dates: Collection[str]) -> Iterator[str]:
    times = (name for name in features if name in dates or _TIME_NAME.search(words_of(name)))
    if time := next((name for name in times if _is_sorted(features[name])), None):
        yield (
            f'The rows are in order of "{time}". To validate on the latest, as a forecast needs, '
            f"set time = {time} in [train_set]."
        )
    others = (name for name in features if name not in dates)
    if group := next((name for name in others if _is_grouping(name, features[name])), None):
        yield (
            f'Rows share values of "{group}". If the model is meant for new ones, set '
            f"group = {group} in [train_set], so that validation has only such."
        )


def _is_sorted(column: Values) -> bool:
    steps = np.sign(np.diff(_filled(column)))
    changes = int(np.count_nonzero(steps))
    return not column.are_codes and changes >= 2 and bool(abs(steps.sum()) >= 0.95 * changes)


def _is_grouping(name: str, column: Values) -> bool:
    """Values recur, and the name says whose they are, or each one's rows stand together."""
    is_named = is_id_name(name) or bool(_MEMBER_NAME.fullmatch(words_of(name)))
    if not (is_named or column.are_codes):
        return False
    values = _filled(column)
    groups = len(np.unique(values))
    stand_together = np.count_nonzero(np.diff(values)) < groups
    return _FEWEST_GROUPS <= groups <= len(values) / 1.5 and bool(is_named or stand_together)


def _filled(column: Values) -> Array:
    return np.asarray(column.numbers[~np.isnan(column.numbers)])
