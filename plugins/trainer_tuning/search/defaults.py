"""What is searched without `[search]`: the rate, the widths and the regularization."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from trainer.api import Blueprint, ConfigError, as_text, normal_name
from trainer_tuning.search.space import Choices, Range, Space, own_value, refusal, written

#: More keys would need more trials than people wait for.
_MOST_WIDTHS = _MOST_DROPOUTS = 3
_MOST_DROPOUT = 0.5

Entries = Iterator[tuple[str, Range | Choices]]


def usual_space(blueprint: Blueprint) -> Space:
    """Each range is around the config's own value."""
    widths, dropouts = dict(_widths(blueprint)), dict(_dropouts(blueprint))
    return {
        **dict(islice(_rates(blueprint), 1)),
        **dict(_decay(blueprint)),
        **dict(list(widths.items())[-_MOST_WIDTHS:]),
        **dict(list(dropouts.items())[-_MOST_DROPOUTS:]),
    }


def _rates(blueprint: Blueprint) -> Entries:
    section = "scheduler" if blueprint.settings.scheduler else "optimizer"
    for key in ("max_learning_rate", "learning_rate"):
        path, rate = _number(f"{section}.{key}", blueprint)
        if rate:
            yield path, _around(rate, 10, 10)


def _decay(blueprint: Blueprint) -> Entries:
    path, decay = _number("optimizer.weight_decay", blueprint)
    if decay is not None:
        yield path, _around(decay, 20, 5) if decay else Choices(["0", "0.01", "0.1", "0.5"])


def _widths(blueprint: Blueprint) -> Entries:
    """Those that leave the outputs as they are."""
    for name in written(blueprint).layers:
        for key in ("unit", "filters", "out_dim", "params.width", "params.filters"):
            path, width = _number(_path(name, key, blueprint), blueprint)
            if not width:
                continue
            half, own, double = max(int(width) // 2, 1), int(width), 2 * int(width)
            if _keeps_outputs(blueprint, path, own + 1):
                yield path, Range(half, double, log=True)
            elif others := [
                n for n in (half, double) if n != own and _keeps_outputs(blueprint, path, n)
            ]:
                yield path, Choices(list(map(str, sorted([own, *others]))))


def _dropouts(blueprint: Blueprint) -> Entries:
    """Those that the config has, or else one behind each hidden dense layer."""
    layers = written(blueprint).layers
    keys = [(n, k) for n, s in layers.items() for k in ("dropout", "dropout_rate") if k in s.values]
    for name, section in layers.items() if not keys else ():
        activation = normal_name(section.values.get("activation", "none"))
        if "unit" in section.values and activation not in ("none", "softmax", "sigmoid"):
            keys += [(name, "dropout")] if blueprint.stages["assemble"].readers(name) else []
    for name, key in keys:
        path, rate = _number(_path(name, key, blueprint), blueprint)
        if rate is not None and not refusal(blueprint, {path: _MOST_DROPOUT}):
            yield path, Range(0.0, max(rate, _MOST_DROPOUT))


def _path(layer: str, key: str, blueprint: Blueprint) -> str:
    is_ambiguous = layer in written(blueprint).settings
    return f"layers.{layer}.{key}" if is_ambiguous else f"{layer}.{key}"


def _number(path: str, blueprint: Blueprint) -> tuple[str, float | None]:
    """The key's value. Where a param gives it, the param is what is searched."""
    text = as_text(own_value(path, blueprint))
    if param := re.fullmatch(r"\$\{(.*)\}", text):
        path = f"params.{param[1].strip().lower()}"
        text = as_text(own_value(path, blueprint))
    with suppress(ValueError):
        return path, float(text)
    return path, None


def _around(value: float, below: float, above: float) -> Range:
    return Range(float(f"{value / below:.2g}"), float(f"{value * above:.2g}"), log=True)


def _keeps_outputs(blueprint: Blueprint, path: str, width: int) -> bool:
    try:
        changed = blueprint.with_overrides({path: width})
    except ConfigError:
        return False
    return [port.spec for port in changed.outputs] == [port.spec for port in blueprint.outputs]
