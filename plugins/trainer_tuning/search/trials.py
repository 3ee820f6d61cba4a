"""Runs the trials of a study, in one process."""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import optuna
from optuna.samplers import BaseSampler, PartialFixedSampler, TPESampler

from trainer.api import Blueprint, Callback, ConfigError, Run, TrainerError, listing
from trainer_tuning.folds import held_out_figures
from trainer_tuning.printing import number, say
from trainer_tuning.search import storage
from trainer_tuning.search.plan import Plan
from trainer_tuning.search.space import Choices, Range

_RANDOM_TRIALS = 8
#: So many digits of a value are enough, and keep the best config readable.
_DIGITS = 3


class _Failed(Exception):
    """Optuna records the trial as failed, and goes on."""


class _Unmeasured(ConfigError):
    """No other trial would have the figure either."""


class Worker:
    def __init__(self, plan: Plan, study: optuna.Study) -> None:
        self._plan, self._study = plan, study

    def work(self, deadline: float) -> None:
        """Until that time, or until the study has its trials, counting those that are running."""
        wanted = self._plan.trials or math.inf
        while time.time() < deadline and len(storage.counted(self._study)) < wanted:
            self._study.optimize(self._objective, n_trials=1, catch=[_Failed])

    def _objective(self, trial: optuna.Trial) -> float:
        plan, started = self._plan, time.perf_counter()
        place = sum(other.number < trial.number for other in storage.counted(self._study))
        if plan.trials and place >= plan.trials:  # Another worker took the last one just now.
            raise _Failed
        self._study.sampler = self._sampler(place)
        values = {path: _suggest(trial, path, each) for path, each in plan.space.items()}
        values = values if place == 0 and plan.own_values else _rounded(values, plan)
        trial.set_user_attr("values", values)

        def tell(outcome: str) -> None:
            shown = "  ".join(f"{path}={value}" for path, value in values.items())
            say(f"trial {trial.number:<3} {outcome}  {time.perf_counter() - started:.1f}s  {shown}")

        try:
            score = self._score(plan.blueprint.with_overrides(values), trial)
        except optuna.TrialPruned:
            tell("pruned")
            raise
        except _Unmeasured:
            raise
        except TrainerError as error:
            reason = error.problems[0].message if isinstance(error, ConfigError) else str(error)
            trial.set_user_attr(storage.REASON, reason.partition(" Try a lower")[0][:500])
            tell(f"failed: {trial.user_attrs[storage.REASON]}")
            raise _Failed from None
        tell(f"{plan.figure} {number(score)}")
        return score

    def _sampler(self, place: int) -> BaseSampler:
        """Each trial has its own seed, so that a resumed study goes on as an unbroken one."""
        seed = int(np.random.SeedSequence([self._plan.args.seed, place]).generate_state(1)[0])
        sampler = TPESampler(
            seed=seed, n_startup_trials=_RANDOM_TRIALS, multivariate=True, constant_liar=True
        )
        own = self._plan.own_values if place == 0 else None
        return PartialFixedSampler(own, sampler) if own else sampler

    def _score(self, blueprint: Blueprint, trial: optuna.Trial) -> float:
        figure, folds = self._plan.figure, self._plan.args.folds

        def report(step: int, value: float) -> bool:
            """Whether to give up."""
            trial.report(value, step)
            return not self._plan.args.no_pruning and trial.should_prune()

        if not folds:
            watch = _Watch(figure=figure, report=report)
            self._plan.trainer.trained(blueprint, [watch])
            return _finite(watch.result())
        scores = []
        for index in range(folds):
            figures = held_out_figures(self._plan.trainer.trained(blueprint, fold=(index, folds)))
            _require(figure, [name for name in figures if "baseline" not in name])
            scores.append(_finite(figures[figure]))
            if index + 1 < folds and report(index, statistics.fmean(scores)):
                raise optuna.TrialPruned
        trial.set_user_attr("folds", scores)
        return statistics.fmean(scores)


class _Watch(Callback):
    """Reports each tenth of the epochs, so that trials of any length can be compared."""

    name = "tune"

    figure: str
    report: Callable[[int, float], bool]

    _tenths: int = 0
    _is_pruned: bool = False
    _score: float = math.nan

    def on_start(self, run: Run) -> None:
        names = [name.removeprefix("valid_") for name in run.figure_names if "valid_" in name]
        _require(self.figure, names)

    def should_stop(self, run: Run) -> bool:
        tenths = 10 * len(run.history) // run.model.blueprint.settings.model.epochs
        if tenths > self._tenths:
            name, self._tenths = f"valid_{self.figure}", tenths
            best = (max if run.higher_is_better(name) else min)(each[name] for each in run.history)
            self._is_pruned = self.report(tenths, best)
        return self._is_pruned

    def on_end(self, run: Run) -> None:
        self._score = math.nan if self._is_pruned else run.evaluate()[self.figure]

    def result(self) -> float:
        if self._is_pruned:
            raise optuna.TrialPruned
        return self._score


def _rounded(values: dict[str, Any], plan: Plan) -> dict[str, Any]:
    def short(value: Any, within: Range | Choices) -> Any:
        if not (isinstance(value, float) and isinstance(within, Range)):
            return value
        if within.step:  # It has only the error of float arithmetic to lose.
            return float(f"{value:.12g}")
        size = value if within.log else within.high - within.low
        value = round(value, _DIGITS - 1 - math.floor(math.log10(size)))
        return min(max(value, within.low), within.high)

    return {path: short(value, plan.space[path]) for path, value in values.items()}


def _suggest(trial: optuna.Trial, path: str, within: Range | Choices) -> Any:
    if isinstance(within, Choices):
        return trial.suggest_categorical(path, within.examples)
    low, high, log, step = within
    if within.is_whole:
        return trial.suggest_int(path, int(low), int(high), step=int(step or 1), log=log)
    return trial.suggest_float(path, low, high, step=step, log=log)


def _require(figure: str, names: list[str]) -> None:
    if figure not in names:
        raise _Unmeasured(f'--metric: the model has no figure "{figure}", only {listing(names)}.')


def _finite(score: float) -> float:
    if not math.isfinite(score):
        raise TrainerError("its score is NaN or infinite.")
    return score
