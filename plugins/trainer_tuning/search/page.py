"""What the page of a study shows: its progress, each key's effect, and its trials."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

import optuna
from optuna.trial import FrozenTrial, TrialState

from trainer.api import Listing, Plot
from trainer_tuning.printing import number
from trainer_tuning.search.plan import Plan
from trainer_tuning.search.space import Choices
from trainer_tuning.search.storage import REASON

_STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}
#: With fewer complete trials than this, a key's importance would be mere chance.
_FEWEST_TO_WEIGH = 10


def tally(trials: Sequence[FrozenTrial]) -> str:
    counts = Counter(_STATES.get(trial.state, "running") for trial in trials)
    parts = ", ".join(f"{count} {state}" for state, count in sorted(counts.items()))
    return f"{len(trials)} {'trial' if len(trials) == 1 else 'trials'}: {parts or 'none'}"


def contents(
    plan: Plan, study: optuna.Study, trials: Sequence[FrozenTrial]
) -> tuple[str, list[Plot | Listing]]:
    """The summary and the parts."""
    summary = f"{tally(trials)}. It looks for {plan.goal}. A pruned trial shows its last score."
    if not any(trial.state == TrialState.COMPLETE for trial in trials):
        return summary, [_listing(plan, trials)]
    scored = [trial for trial in trials if trial.value is not None]
    return summary, [
        _progress(plan, scored),
        *_effects(plan, study, scored),
        _listing(plan, trials),
    ]


def _progress(plan: Plan, trials: Sequence[FrozenTrial]) -> Plot:
    dots = _by_state(trials, [trial.number for trial in trials])
    numbers, scores = zip(*dots["complete"], strict=True)
    bests = list(accumulate(scores, max if plan.maximizes else min))
    ends = [*numbers[1:], trials[-1].number]
    stairs = [(x, best) for *xs, best in zip(numbers, ends, bests, strict=True) for x in xs]
    return Plot(f"{plan.figure} by trial", "trial", {"best so far": stairs}, dots)


def _effects(plan: Plan, study: optuna.Study, trials: Sequence[FrozenTrial]) -> Iterator[Plot]:
    """The most important key first."""
    importances: Mapping[str, float] = {}
    if (
        sum(t.state == TrialState.COMPLETE for t in trials) >= _FEWEST_TO_WEIGH
        and len(plan.space) > 1
    ):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        importances = optuna.importance.get_param_importances(study, evaluator=evaluator)
    for path in sorted(plan.space, key=lambda path: -importances.get(path, 0)):
        within, values = plan.space[path], [trial.user_attrs["values"][path] for trial in trials]
        title = f"{path}: importance {importances[path]:.0%}" if path in importances else path
        if isinstance(within, Choices):
            dots = _by_state(trials, list(map(within.examples.index, values)))
            yield Plot(title, path, dots=dots, places=within.examples)
        else:
            yield Plot(title, path, dots=_by_state(trials, values), logarithmic=within.log)


def _by_state(
    trials: Sequence[FrozenTrial], places: Sequence[float]
) -> dict[str, list[tuple[float, float]]]:
    dots: dict[str, list[tuple[float, float]]] = {"complete": []}
    for trial, place in zip(trials, places, strict=True):
        assert trial.value is not None
        dots.setdefault(_STATES[trial.state], []).append((place, trial.value))
    return dots


def _listing(plan: Plan, trials: Sequence[FrozenTrial]) -> Listing:
    def rank(trial: FrozenTrial) -> tuple[int, float]:
        return trial.state, (trial.value or 0) * (-1 if plan.maximizes else 1)

    rows = [["trial", plan.figure, *plan.space, "seconds", "state"]]
    for trial in sorted(trials, key=rank):
        values = trial.user_attrs.get("values", {})
        state = ": ".join(filter(None, [_STATES.get(trial.state), trial.user_attrs.get(REASON)]))
        seconds = f"{trial.duration.total_seconds():.1f}" if trial.duration else ""
        cells = (str(values.get(path, "")) for path in plan.space)
        rows.append([str(trial.number), number(trial.value), *cells, seconds, state])
    return Listing("The trials, from the best", rows)
