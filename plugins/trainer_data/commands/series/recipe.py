"""The forecaster that `init` writes: exponential smoothing and, given enough data, a network.

The figures were tuned on the series of `benchmarks/series`. Measure there after changing one.
"""

from collections.abc import Iterator
from typing import Any

from trainer_data.commands.parts import Part
from trainer_data.commands.series.survey import SeriesSurvey

_RATE = 0.003
#: The few weights of scaling and smoothing have far to go, and those of effects less far.
_FAST, _BRISK = {"learning_rate_scale": 50}, {"learning_rate_scale": 5}
#: With fewer samples, a network learns their noise.
_SAMPLES_FOR_A_NETWORK = 1500
_YEARS_TO_LEARN = {"week": 2.5, "day_of_year": 5}


def settings(survey: SeriesSurvey) -> Iterator[Part]:
    is_large = _has_network(survey) or survey.known or _calendar_parts(survey)
    batches = (
        {"epochs": 20, "steps_per_epoch": 50} if is_large else {"epochs": 10, "steps_per_epoch": 15}
    )
    yield Part("model", {**batches, "batch_size": 128 if is_large else 64})
    yield Part("optimizer", {"type": "adamw", "weight_decay": 0.3, "beta2": 0.95})
    yield Part("scheduler", {"type": "one_cycle", "max_learning_rate": _RATE, "warmup": 0.05})
    yield Part("train_set", survey.keys, "\n".join(survey.reasons))
    if _has_network(survey):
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
        end["input_layers"] = ["smooth", "hidden"]
    end["quantiles"] = [0.1, 0.9]
    yield Part("ahead", end | ({"at_least": 0} if survey.lowest >= 0 else {}))


def _effects(survey: SeriesSurvey) -> Iterator[Part]:
    keys = {"rows": "both", "unit": 1, "weight_initializer": "zeros", **_BRISK}
    if survey.known:
        yield Part("known", {"type": "columns", **keys}, "What the known columns add to each step.")
    if parts := _calendar_parts(survey):
        comment = "What the time of the year adds to each step."
        yield Part("dates", {"type": "calendar", "parts": parts, **keys}, comment)


def _network(survey: SeriesSurvey) -> Iterator[Part]:
    comment, sources = "A network learns what smoothing misses.", ["window"]
    yield Part("window", {"type": "flatten", "input_layers": "past"}, comment)
    if survey.static:
        keys = {"type": "columns", "features": list(survey.static), "rows": "last", "unit": 16}
        yield Part("static", keys, "These columns never change within a series.")
        yield Part("together", {"type": "concat", "input_layers": [*sources, "static"], "axis": 3})
    yield Part(
        "hidden", {"type": "fully_connected", "unit": 128, "activation": "relu", "dropout": 0.2}
    )


def _has_network(survey: SeriesSurvey) -> bool:
    return survey.samples >= _SAMPLES_FOR_A_NETWORK


def _calendar_parts(survey: SeriesSurvey) -> list[str]:
    return [part for part, years in _YEARS_TO_LEARN.items() if survey.years >= years]
