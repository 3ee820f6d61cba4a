"""Names the plugin and the user's line when something fails at run time."""

from collections.abc import Iterator
from contextlib import contextmanager

from trainer.config.component import Component
from trainer.diagnostics import describe_fault
from trainer.errors import ConfigError, Problem, RunError, TrainerError
from trainer.origin import Origin
from trainer.realize.blueprint import Blueprint


@contextmanager
def blaming(
    component: type[Component], blueprint: Blueprint, origin: Origin | None = None
) -> Iterator[None]:
    """Around a call into one component."""
    try:
        yield
    except ConfigError as error:
        if origin:
            error.problems = tuple(problem.located(origin) for problem in error.problems)
        raise
    except TrainerError:
        raise
    except Exception as error:
        raise fault_of(error, component, blueprint, origin) from error


def fault_of(
    error: Exception, component: type[Component], blueprint: Blueprint, origin: Origin | None
) -> RunError:
    plugin = blueprint.registry.plugin_of(component).name
    message = f'in the {component.kind} "{component.name}", {describe_fault(plugin, error)}'
    return RunError(str(Problem(message, origin)))
