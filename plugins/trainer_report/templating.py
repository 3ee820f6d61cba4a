"""Fills the HTML templates. Whatever is not marked as safe there is escaped."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from trainer_report.svg import fitted_apart


def fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(fitted_apart=fitted_apart, **values)


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        trim_blocks=True,
        optimized=False,
        undefined=jinja2.StrictUndefined,
    )
