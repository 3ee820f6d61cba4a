"""The ranges and choices of `[search]`, and a config's own values for their keys."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from trainer.api import Blueprint, Config, ConfigError, Section, as_text, normal_name

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?"
_RANGE = re.compile(rf"(log)?\s*({_NUMBER})\s*\.\.\s*({_NUMBER})(?:\s*step\s*({_NUMBER}))?", re.I)
_FORMS = "expected LOW .. HIGH, log LOW .. HIGH, LOW .. HIGH step SIZE, or A | B"


class Range(NamedTuple):
    """Of whole numbers, if its ends are `int`."""

    low: float
    high: float
    log: bool = False
    step: float | None = None

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int)

    @property
    def examples(self) -> list[Any]:
        return [self.low, self.high]

    def member(self, value: Any) -> float | None:
        """That value, if it is in the range."""
        with suppress(ValueError):
            number = float(as_text(value))
            steps = (number - self.low) / (self.step or 1)
            is_on_grid = math.isclose(steps, round(steps), abs_tol=1e-9)
            if self.low <= number <= self.high and (is_on_grid or not (self.is_whole or self.step)):
                return int(number) if self.is_whole else number
        return None

    def __str__(self) -> str:
        step = f" step {self.step}" if self.step else ""
        return f"{'log ' if self.log else ''}{self.low} .. {self.high}{step}"


class Choices(NamedTuple):
    examples: list[str]

    def member(self, value: Any) -> str | None:
        return next((each for each in self.examples if _same(each, as_text(value))), None)

    def __str__(self) -> str:
        return " | ".join(self.examples)


Space = Mapping[str, Range | Choices]


def written(blueprint: Blueprint) -> Config:
    return blueprint.written or blueprint.config


def parse(path: str, value: Any, blueprint: Blueprint) -> Range | Choices:
    """`0 .. 1` is of whole numbers only if the key takes no others."""
    text = as_text(value).strip()
    if isinstance(value, list) or "|" in text:
        items = value if isinstance(value, list) else text.split("|")
        choices = list(dict.fromkeys(as_text(item).strip() for item in items))
        if len(choices) < 2 or not all(choices):
            raise ConfigError("needs two or more choices.", path)
        return Choices(choices)
    if not (found := _RANGE.fullmatch(text)):
        raise ConfigError(f"{_FORMS}.", path)
    log, *numbers = found.groups()
    low, high, *step = (float(number) for number in numbers if number)
    if not -math.inf < low < high < math.inf:
        raise ConfigError("a range must rise.", path)
    if log and (low <= 0 or step):
        raise ConfigError("a log range starts above 0, and has no step.", path)
    if step and not (step[0] > 0 and Range(low, high, step=step[0]).member(high) is not None):
        raise ConfigError("the steps must lead from the start of the range to its end.", path)
    ends = [low, high, *step]
    if not any(number % 1 for number in ends) and refusal(blueprint, {path: low + 0.5}):
        ends = list(map(int, ends))
    return Range(ends[0], ends[1], bool(log), ends[2] if step else None)


def refusal(blueprint: Blueprint, overrides: Mapping[str, Any]) -> str:
    """Why no model can be built with these values, or nothing."""
    try:
        blueprint.with_overrides(overrides)
    except ConfigError as error:
        return error.problems[0].message
    return ""


def own_value(path: str, blueprint: Blueprint) -> Any:
    """What the config says for the key, or `None`."""
    config, path = (
        written(blueprint),
        normal_name(path).replace("learningratescheduler.", "scheduler."),
    )
    sections: dict[str, Section] = {f"layers.{name}": s for name, s in config.layers.items()}
    for name, section in {**sections, **config.layers, **config.settings}.items():
        if path.startswith(f"{name}.") and path[len(name) + 1 :] in section.values:
            return section.values[path[len(name) + 1 :]]
    optimizer, (name, _, key) = blueprint.settings.optimizer, path.partition(".")
    component = {"model": blueprint.settings.model, "optimizer": optimizer}.get(name)
    if component and component.declares(key):
        return getattr(component, key)
    return 0 if path.endswith(".dropout") else None


def _same(one: str, other: str) -> bool:
    with suppress(ValueError):
        return float(one) == float(other)
    return normal_name(one) == normal_name(other)


def keys_set_by(path: str, blueprint: Blueprint) -> list[str]:
    """Itself and, for a param, the keys that use it."""
    config, path = written(blueprint), normal_name(path)
    use = re.compile(rf"\$\{{[^}}]*\b{re.escape(path.removeprefix('params.'))}\b", re.I)
    users = (
        f"{name}.{key}"
        for name, section in (*config.settings.items(), *config.layers.items())
        for key, value in section.values.items()
        if use.search(as_text(value))
    )
    return [path, *users] if path.startswith("params.") else [path]
