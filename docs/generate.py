"""Writes `docs/reference/` from the declarations of trainer's own components: `make docs`."""

import re
from argparse import Action
from collections.abc import Iterable, Sequence
from pathlib import Path

from docs import api_reference
from trainer.cli import arguments
from trainer.cli.command import Command
from trainer.cli.main import with_commands
from trainer.cli.plugins import realizer_order
from trainer.config.component import Component
from trainer.plugin.discovery import discover
from trainer.plugin.registry import Registry
from trainer_commands import reference

FOLDER = Path(__file__).parent / "reference"
NOTICE = "<!-- Written by docs/generate.py. Change the declarations, and run `make docs`. -->"

FORMATS = "config", "weight", "prediction", "page", "export"
#: Each page's title, and the kinds of component on it.
PAGES = {
    "model.md": ("The `[model]` section", ["section", "extension", "engine", "metric"]),
    "layers.md": ("Layers", ["layer"]),
    "realizers.md": ("Realizers", ["realizer"]),
    "training.md": ("Optimizers, schedulers and callbacks", ["optimizer", "scheduler", "callback"]),
    "data.md": ("Data sets, column types and transforms", ["data set", "column type", "transform"]),
    "formats.md": (
        "File formats",
        [*(f"{kind} format" for kind in FORMATS), "translation"],
    ),
    "commands.md": ("Commands", ["command"]),
}
API_TITLE = "The API for plugins"
COMMAND_CONVENTIONS = """\
Results go to standard output, and progress and messages to standard error.

| Exit status | Meaning |
| --- | --- |
| 0 | Done |
| 1 | The run or a comparison failed |
| 2 | A bad config, bad data or bad arguments |
| 130, 141, 143 | Ended by SIGINT, by a closed pipe, or by SIGTERM |

These options may stand before or after any command."""


def render_pages() -> dict[str, str]:
    """The text of every page, by file name."""
    registry = with_commands(discover(first_party_only=True))
    kinds = reference.public_components(registry)
    pages = {}
    for file, (title, shown) in PAGES.items():
        components = [component for kind in shown for component in kinds.pop(kind, [])]
        named = [(c.name if len(shown) == 1 else f"{c.name} ({c.kind})", c) for c in components]
        contents = ", ".join(f"[{heading}](#{_anchor(heading)})" for heading, _ in named)
        entries = [_entry(heading, component, registry) for heading, component in named]
        pages[file] = _page(title, contents, *_introduction(file, registry), *entries)
    if kinds:
        raise LookupError(f"no page shows these kinds of component: {', '.join(kinds)}")
    pages["api.md"] = _page(API_TITLE, *api_reference.sections())
    titles = {file: title for file, (title, _) in PAGES.items()} | {"api.md": API_TITLE}
    index = "\n".join(f"- [{title}]({file})" for file, title in titles.items())
    hint = "`trainer describe TYPE` and `trainer COMMAND --help` show the same, for plugins too."
    return {"README.md": _page("Reference", hint, index), **pages}


def _introduction(file: str, registry: Registry) -> list[str]:
    if file == "layers.md":
        return [f"{reference.common_keys(registry)} See [Realizers](realizers.md)."]
    if file == "realizers.md":
        order = realizer_order(registry).items()
        rows = [(stage, ", ".join(f"`{name}`" for name in names)) for stage, names in order]
        return [_table(("Stage", "Realizers, in order"), rows)]
    if file == "commands.md":
        return [COMMAND_CONVENTIONS, _arguments(_global_actions())]
    return []


def _entry(heading: str, component: type[Component], registry: Registry) -> str:
    parts = [f"## {heading}", component.summary(), reference.usage(component)]
    if issubclass(component, Command):
        common = {"help", *(action.dest for action in _global_actions())}
        actions = arguments.command_parser(component(), registry)._actions
        parts.append(_arguments(action for action in actions if action.dest not in common))
    else:
        rows = [
            (f"`{key.name}`", key.type, _code(key.default), key.help)
            for key in reference.describe_keys(component)
        ]
        parts.append(_table(("Key", "Type", "Default", "Meaning"), rows))
    return "\n\n".join(filter(None, parts))


def _global_actions() -> list[Action]:
    return arguments.global_parser()._actions


def _arguments(actions: Iterable[Action]) -> str:
    """Not argparse's own text, which differs between versions of Python."""

    def spelling(action: Action) -> str:
        value = action.metavar or "|".join(action.choices or ())
        words = " ".join(filter(None, [", ".join(action.option_strings), str(value)]))
        return f"[{words}]" if action.nargs == "?" else words

    ordered = sorted(actions, key=lambda action: bool(action.option_strings))
    rows = [(f"`{spelling(a)}`", (a.help or "").replace("%%", "%")) for a in ordered]
    return _table(("Argument", "Meaning"), rows)


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows] if rows else []
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def _code(default: str) -> str:
    return default if default in ("", "required") else f"`{default}`"


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading).replace(" ", "-")


def _page(title: str, *parts: str) -> str:
    return "\n\n".join([NOTICE, f"# {title}", *parts]) + "\n"


if __name__ == "__main__":
    pages = render_pages()
    FOLDER.mkdir(exist_ok=True)
    for path in FOLDER.glob("*.md"):
        path.unlink()
    for name, text in pages.items():
        (FOLDER / name).write_text(text, encoding="utf-8")
