"""The forecaster that `init` writes: exponential smoothing and, given enough data, a network.

The figures were tuned on the series of `benchmarks/series`. Measure there after changing one.
"""

from collections.abc import Iterator
from typing import Any

from trainer.api import listing
from trainer_data.commands.parts import Part
from trainer_data.commands.series.survey import SeriesSurvey

_RATE = 0.003
#: The few weights of scaling and smoothing have far to go, and those of effects less far.
_FAST, _BRISK = {"learning_rate_scale": 50}, {"learning_rate_scale": 5}
#: A network needs long series, or many. A few dozen that share their ups and downs mislead it.
_LONG_SERIES, _MANY_SERIES, _MANY_SAMPLES = 1500, 200, 10_000
_YEARS_TO_LEARN = {"week": 2.5, "day_of_year": 5}


def settings(survey: SeriesSurvey) -> Iterator[Part]:
    has_network = _has_network(survey)
    if has_network:  # The rate falls to 0 in each epoch, so that each could be the last.
        epochs, steps, batch_size, descent = 4, 300, 128, 300
    else:
        epochs, steps, batch_size = 5, 60 if any(_effects(survey)) else 40, 64
        descent = epochs * steps
    yield Part("model", {"epochs": epochs, "steps_per_epoch": steps, "batch_size": batch_size})
    yield Part("optimizer", {"type": "adamw", "weight_decay": 0.25, "beta2": 0.95})
    rates = {"max_learning_rate": _RATE, "min_learning_rate": 0, "decay_steps": descent}
    yield Part("scheduler", {"type": "cosine", **rates})
    yield Part("train_set", survey.keys, "\n".join(survey.reasons))
    if has_network:
        comment = "The result is the epoch with the best validation loss."
        yield Part("callbacks.keep_best", {}, comment)


def layers(survey: SeriesSurvey) -> Iterator[Part]:
    power = {"power": 1} if survey.lowest < 0 else _FAST
    yield Part("past", {"type": "history", **power}, "Each window is scaled by itself.")
    effects = list(_effects(survey))
    yield from effects
    inputs = {"input_layers": ["past", *(part.name for part in effects)]} if effects else {}
    yield Part("smooth", {"type": "smoothing", **inputs, **_FAST}, "Level, trend and seasons.")
    end: dict[str, Any] = {"type": "forecast"}
    if _has_network(survey):
        yield from _network(survey)
        end["input_layers"] = ["smooth", "correction"]
    end["quantiles"] = [0.1, 0.9]
    yield Part("ahead", end | ({"at_least": 0} if survey.lowest >= 0 else {}))


def hints(survey: SeriesSurvey) -> Iterator[str]:
    if unused := [*survey.others, *(() if _has_network(survey) else survey.static)]:
        names = listing(f'"{name}"' for name in unused)
        yield (
            f"Not used: {names}. Name any that are known ahead, such as prices or holidays, with "
            "--set train_set.known=COLUMNS."
        )


def _has_network(survey: SeriesSurvey) -> bool:
    are_many = survey.series >= _MANY_SERIES and survey.samples >= _MANY_SAMPLES
    return are_many or survey.samples >= _LONG_SERIES * survey.series


def _effects(survey: SeriesSurvey) -> Iterator[Part]:
    keys = {"rows": "both", "unit": 1, **_BRISK}
    if survey.known:
        yield Part("known", {"type": "columns", **keys}, "What the known columns add to each step.")
    if parts := [part for part, years in _YEARS_TO_LEARN.items() if survey.years >= years]:
        comment = "What the time of the year adds to each step."
        yield Part("dates", {"type": "calendar", "parts": parts, **keys}, comment)


def _network(survey: SeriesSurvey) -> Iterator[Part]:
    comment = (
        "A network learns what smoothing misses. It starts late, so it is kept only if it helps."
    )
    yield Part("window", {"type": "flatten", "input_layers": "past"}, comment)
    late = {"train_from_epoch": 2, "learning_rate_scale": 0.3}
    if survey.static:
        keys = {"type": "columns", "features": list(survey.static), "rows": "last", "unit": 16}
        yield Part("static", keys | late, "These columns never change within a series.")
        yield Part("together", {"type": "concat", "input_layers": ["window", "static"], "axis": 3})
    dense = {"type": "fully_connected"}
    yield Part("hidden", {**dense, "unit": 128, "activation": "relu", **late})
    yield Part("correction", {**dense, "unit": survey.steps, "weight_initializer": "zeros", **late})
