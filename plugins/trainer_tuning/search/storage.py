"""The study in Optuna's storage: a SQLite file in the folder, or a database that workers share."""

import time
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy
from optuna.trial import FrozenTrial, TrialState

from trainer.api import ConfigError, RunError, listing
from trainer_tuning.search.plan import Plan

FILE = "study.db"
#: The attribute that says why a trial has failed. A failed one without it was interrupted.
REASON = "reason"
#: A worker that has shown no sign of life for the second of these is taken to be gone.
_HEARTBEAT_SECONDS, _GRACE_SECONDS = 5, 30
#: Seconds to wait for another worker that is making the tables. At once, the two collide again.
_PAUSES = 0.5, 1, 2
#: A trial reports in tenths of its epochs, or by folds.
_SPARED_TRIALS, _SPARED_TENTHS = 5, 3


@contextmanager
def opened(plan: Plan) -> Iterator[optuna.Study]:
    args = plan.args
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        storage = _storage(args)
        try:
            study = optuna.create_study(
                storage=storage,
                study_name=args.study or (args.model.stem if args.storage else "study"),
                direction="maximize" if plan.maximizes else "minimize",
                pruner=optuna.pruners.MedianPruner(
                    _SPARED_TRIALS, 0 if args.folds else _SPARED_TENTHS
                ),
                load_if_exists=True,
            )
            _refuse_changes(study, plan)
            yield study
        except (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
            raise RunError(f"the study's storage has failed: {_reason(error)}") from error
        finally:
            storage.engine.dispose()


def counted(study: optuna.Study) -> list[FrozenTrial]:
    """All trials but those that were interrupted, in the order in which they started."""
    trials = study.get_trials(deepcopy=False)
    return [t for t in trials if t.state != TrialState.FAIL or REASON in t.user_attrs]


def running(study: optuna.Study) -> list[FrozenTrial]:
    return study.get_trials(deepcopy=False, states=[TrialState.RUNNING])


def _storage(args: Namespace) -> optuna.storages.RDBStorage:
    keys: dict[str, Any]
    if args.storage:
        url = args.storage
        keys = {"heartbeat_interval": _HEARTBEAT_SECONDS, "grace_period": _GRACE_SECONDS}
    else:
        file = sqlalchemy.URL.create("sqlite", database=str(Path(args.out, FILE).absolute()))
        url, keys = file.render_as_string(), {"engine_kwargs": {"connect_args": {"timeout": 60}}}
    try:
        for pause in _PAUSES:
            try:
                return optuna.storages.RDBStorage(url, **keys)
            except (sqlalchemy.exc.IntegrityError, sqlalchemy.exc.ProgrammingError):
                time.sleep(pause)
        return optuna.storages.RDBStorage(url, **keys)
    except ImportError as error:
        missing = getattr(error.__cause__, "name", None) or "its driver"
        raise ConfigError(f"--storage needs a package that is not installed: {missing}.") from None
    except sqlalchemy.exc.SQLAlchemyError as error:
        what = "--storage" if args.storage else args.out / FILE
        raise ConfigError(f"cannot open {what}: {_reason(error)}") from None


def _refuse_changes(study: optuna.Study, plan: Plan) -> None:
    stored = study.user_attrs.get("identity")
    if stored is None and study.get_trials(deepcopy=False):
        raise ConfigError(
            f'the study "{study.study_name}" is not one of ours. Use another --study.'
        )
    if stored is None:
        study.set_user_attr("identity", plan.identity)
    elif changed := [name for name, value in plan.identity.items() if stored.get(name) != value]:
        other = "--study" if plan.args.storage else "--out"
        raise ConfigError(
            f"the study cannot go on, since its trials could not be compared with new ones. "
            f"Changed since it started: {listing(changed)}. Use another {other}."
        )


def _reason(error: BaseException) -> str:
    """The driver's own words, which have no password in them."""
    cause = getattr(error.__cause__, "orig", None) or getattr(error, "orig", None) or error
    return str(cause).strip().partition("\n")[0]
