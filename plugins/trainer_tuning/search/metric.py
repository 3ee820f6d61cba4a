"""The figure that a search optimizes."""

from typing import Any

from trainer.api import Blueprint, ConfigError, Metric, Registry, listing, suggest


def higher_is_better(figure: str, registry: Registry) -> bool:
    metric = registry.owner(Metric.kind, _metric_of(figure))
    return metric is not None and issubclass(metric, Metric) and metric.higher_is_better


def measuring(figure: str, blueprint: Blueprint) -> dict[str, Any]:
    """The overrides with which a run has that figure."""
    name, settings = _metric_of(figure), blueprint.settings
    known = ["loss", *blueprint.registry.names(Metric.kind)]
    if name not in known:
        hint = suggest(name, known) or f" Known: {listing(known, 30)}."
        raise ConfigError(f'--metric: unknown metric "{name}".{hint}')
    if name in ("loss", *(settings.model.metrics or ())):
        return {}
    # Naming one drops the default metrics, which a callback or a schedule may watch.
    watchers = (*settings.callbacks, settings.scheduler)
    watched = [_metric_of(getattr(each, "monitor", None) or "loss") for each in watchers]
    names = dict.fromkeys([*(settings.model.metrics or ()), name, *watched])
    return {"model.metrics": [each for each in names if each != "loss" and each in known]}


def _metric_of(figure: str) -> str:
    """Of `valid_OUTPUT/metric`."""
    return figure.removeprefix("valid_").removeprefix("train_").rpartition("/")[2]
