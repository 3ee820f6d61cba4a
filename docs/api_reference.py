"""Describes each name of the plugin API from its source, since only that has the `#:` comments."""

import ast
import copy
import inspect
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import takewhile
from typing import NamedTuple

MODULES = ("trainer.api", "trainer.testing")
#: Special methods that belong to a class's interface. They need no words of their own.
_SPECIAL = ("__init__", "__len__", "__iter__", "__contains__", "__getitem__")


@dataclass(frozen=True)
class Entry:
    name: str
    signature: str
    text: str
    members: Sequence["Entry"] = ()


class _Source(NamedTuple):
    lines: Sequence[str]
    tree: ast.Module


def entries(module: str) -> list[Entry]:
    return [_entry(module, name) for name in import_module(module).__all__]


def undocumented() -> list[str]:
    """Such as `Layer.build`: the public names with no docstring, `#:` comment or description."""
    found = [entry for module in MODULES for entry in entries(module)]
    return [entry.name for entry in found if not entry.text] + [
        f"{entry.name}.{member.name}"
        for entry in found
        for member in entry.members
        if not member.text and member.name not in _SPECIAL
    ]


def sections() -> Iterator[str]:
    """The page, in Markdown."""
    for module in MODULES:
        found = entries(module)
        yield f"## {module}"
        yield inspect.getdoc(import_module(module)) or ""
        yield ", ".join(f"[{entry.name}](#{entry.name.lower()})" for entry in found)
        for entry in found:
            parts = [f"### {entry.name}", f"`{entry.signature}`", _markdown(entry.text)]
            yield from filter(None, [*parts, "\n".join(map(_list_item, entry.members))])


def _list_item(member: Entry) -> str:
    item = ": ".join(filter(None, [f"`{member.signature}`", _markdown(member.text)]))
    return "- " + textwrap.indent(item, "  ").lstrip()


def _markdown(docstring: str) -> str:
    """An `Args:` part becomes a list."""
    text, _, arguments = docstring.partition("\n\nArgs:\n")
    items = [
        line if line.startswith(" ") else "- `{}`:{}".format(*line.split(":", 1))
        for line in inspect.cleandoc("\n" + arguments).splitlines()
    ]
    return "\n\n".join(filter(None, [text, "\n".join(items)]))


@cache
def _source(module: str) -> _Source:
    text = inspect.getsource(import_module(module))
    return _Source(text.splitlines(), ast.parse(text))


def _entry(module: str, name: str) -> Entry:
    """Follows imports to the definition."""
    source = _source(module)
    for node in ast.walk(source.tree):
        if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names):
            assert node.module
            if node.module.partition(".")[0] not in ("trainer", "trainer_testing"):
                return Entry(name, f"{node.module}.{name}", f"That of `{node.module}`, unchanged.")
            return _entry(node.module, name)
    (definition,) = (node for node in source.tree.body if _name_of(node) == name)
    if not isinstance(definition, ast.ClassDef):
        return _describe(definition, source)
    bases = ", ".join(map(ast.unparse, definition.bases))
    members = _members(getattr(import_module(module), name))
    signature = f"class {name}({bases})" if bases else f"class {name}"
    return Entry(name, signature, ast.get_docstring(definition) or "", members)


def _members(kind: type) -> list[Entry]:
    """With those of any base that has no entry, and without plain overrides of the others'."""
    exported = {name for module in MODULES for name in import_module(module).__all__}
    ours = [base for base in kind.__mro__ if base.__module__.startswith("trainer.")]
    own = [kind, *takewhile(lambda base: base.__name__ not in exported, ours[1:])]
    others = [base for base in kind.__mro__ if base not in own]
    inherited = {name for base in others for name in (*vars(base), *inspect.get_annotations(base))}
    members: dict[str, Entry] = {}
    for base in reversed(own):
        source = _source(base.__module__)
        (definition,) = (node for node in source.tree.body if _name_of(node) == base.__name__)
        for node in _declarations(definition):
            member = _describe(node, source)
            is_known = member.name in inherited or member.name in members
            if member.name in _SPECIAL or (
                _is_public(member.name) and (member.text or not is_known)
            ):
                members[member.name] = member
    return list(members.values())


def _is_public(name: str) -> bool:
    return not name.startswith("_") and name != "model_config"  # That one is for pydantic.


def _declarations(definition: ast.stmt) -> Iterator[ast.stmt]:
    """What stands in a class's body, and the attributes that its `__init__` sets."""
    assert isinstance(definition, ast.ClassDef)
    for node in filter(_name_of, definition.body):
        yield node
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            yield from (s for s in node.body if ast.unparse(s).startswith("self.") and _name_of(s))


def _name_of(node: ast.stmt) -> str:
    match node:
        case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
            return name
        case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
            name = ast.unparse(target).removeprefix("self.")
            return name if name.isidentifier() else ""
    return ""


def _describe(node: ast.stmt, source: _Source) -> Entry:
    name = _name_of(node)
    if isinstance(node, ast.FunctionDef):
        return Entry(name, _signature(node), ast.get_docstring(node) or "")
    above = (line.strip() for line in reversed(source.lines[: node.lineno - 1]))
    comment = [line[3:] for line in takewhile(lambda line: line.startswith("#: "), above)]
    text, signature = " ".join(reversed(comment)), ast.unparse(node)
    if signature.startswith("self."):
        signature = signature.removeprefix("self.").partition(" = ")[0]
    match node:
        case ast.AnnAssign(value=ast.Call(func=ast.Name(id="Field" | "field")) as call):
            keywords = {keyword.arg: keyword.value for keyword in call.keywords}
            text = text or ast.literal_eval(keywords.get("description", ast.Constant("")))
            default = [ast.unparse(value) for value in call.args]
            signature = " = ".join([f"{name}: {ast.unparse(node.annotation)}", *default])
    return Entry(name, signature, text)


def _signature(function: ast.FunctionDef) -> str:
    decorators = [ast.unparse(decorator) for decorator in function.decorator_list]
    result = ast.unparse(function.returns) if function.returns else "None"
    if {"property", "cached_property"} & set(decorators):
        return f"{function.name}: {result}"
    arguments = copy.deepcopy(function.args)
    for names in (arguments.posonlyargs, arguments.args):
        names[:] = [argument for argument in names if argument.arg not in ("self", "cls")]
    return " ".join(
        [*(f"@{d}" for d in decorators), f"{function.name}({ast.unparse(arguments)}) -> {result}"]
    )
