"""The base of everything that a plugin registers: a class whose typed fields are config keys."""

import inspect
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from trainer.config.keys import Key
from trainer.config.sections import as_text
from trainer.errors import ConfigError, Problem, suggest
from trainer.origin import Origin


class Component(BaseModel):
    """A section, or a part of one, that has been validated. It cannot be changed."""

    # Building some hundred validators up front would double the time of `trainer check`.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    #: Names are unique within a kind.
    kind: ClassVar[str]
    #: What a config calls it, in lower case.
    name: ClassVar[str]
    #: Made by realizers only, so left out of suggestions and the reference.
    internal: ClassVar[bool] = False
    #: For our own additions to a release, whose names a user's plugin may own already and then
    #: keeps: true for a new component, or the new keys of an old one.
    gives_way: ClassVar[bool | tuple[str, ...]] = False

    @classmethod
    def declared_keys(cls) -> Mapping[str, Key]:
        """Its keys, by name."""
        return _declared_keys(cls)

    @classmethod
    def declares(cls, key: str) -> bool:
        """Whether it has that key."""
        keys = cls.declared_keys()
        group = key.partition(".")[0]
        return key in keys or (group in keys and keys[group].form == "mapping")

    @classmethod
    def summary(cls) -> str:
        """Its own docstring, which is its help."""
        return inspect.cleandoc(cls.__dict__.get("__doc__") or "")

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: Origin | None = None) -> Self:
        """Validate a section's values, given as text or as native types."""
        origin = origin or Origin()
        keys = cls.declared_keys()
        fields: dict[str, Any] = {}
        problems = []
        for name, value in values.items():
            group, dot, member = name.partition(".")
            if not cls.declares(name):
                problems.append(Problem(f'unknown key "{name}".{suggest(name, keys)}', key=name))
            elif dot:
                fields.setdefault(group, {})[member] = value
            else:
                fields[name] = keys[name].prepare(value, origin.locate(name))
        try:
            component = cls.model_validate(fields)
        except ValidationError as error:
            problems += {p.key: p for p in (_explain(e, values) for e in error.errors())}.values()
        if problems:
            raise ConfigError.of(problems)
        return component


@cache
def _declared_keys(component: type[Component]) -> dict[str, Key]:
    keys = [Key.of(name, field) for name, field in component.model_fields.items()]
    return {key.name: key for key in keys}


def _explain(error: ErrorDetails, values: Mapping[str, Any]) -> Problem:
    key = str(error["loc"][0]) if error["loc"] else None
    if error["type"] == "missing" and len(error["loc"]) == 1:
        return Problem(f'needs the key "{key}".', key=key)
    reason = _REASONS.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    reason = reason.replace("Input should be", "expected").replace(
        "expected greater", "must be more"
    )
    reason = reason.replace("expected less", "must be less").replace("'", '"').rstrip(".") + "."
    if error["type"] == "literal_error":
        reason += suggest(str(error["input"]), error["ctx"]["expected"].split("'")[1::2])
    if key is None:
        return Problem(reason)
    return Problem(f"{key} = {as_text(values.get(key, ''))[:80]}: {reason}", key=key)


_REASONS = {
    "int_parsing": "expected a whole number",
    "float_parsing": "expected a number, with a point for decimals",
    "bool_parsing": "expected true or false",
    "missing": "too few values",
    "too_short": "too few values",
    "too_long": "too many values",
}
