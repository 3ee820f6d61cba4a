"""`trainer new-plugin`: writes a package that installs, passes its tests and trains as it is."""

import math
import random
import re
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from string import Template

from trainer.api import Command, ConfigError, Registry, write_atomically

_TEMPLATE = Path(__file__).with_name("template")
_SUFFIX = ".template"


class NewPlugin(Command):
    """Write an installable plugin package with a layer, a realizer, an example and tests."""

    name = "new-plugin"

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        parser.add_argument(
            "folder", metavar="DIR", type=Path, help="a new or empty folder; it names the plugin"
        )

    def run(self, args: Namespace, registry: Registry) -> None:
        folder: Path = args.folder
        if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
            raise ConfigError(f"{folder} is not an empty folder. Choose another.")
        name = _plugin_name(folder, registry)
        words = {
            "name": name,
            "package": f"trainer_{name}",
            "distribution": f"trainer-{name}".replace("_", "-"),
            "version": registry.plugin_of(type(self)).version,
        }
        for source in sorted(_TEMPLATE.rglob(f"*{_SUFFIX}")):
            target = source.relative_to(_TEMPLATE).as_posix().removesuffix(_SUFFIX)
            text = Template(source.read_text(encoding="utf-8")).substitute(words)
            write_atomically(folder / target.replace("package", words["package"]), text)
        write_atomically(folder / "example.csv", _example_data())
        # Without a slash, pip would look for that name in a registry.
        path = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
        print(
            f'Wrote the plugin "{name}". Next:\n'
            f"  pip install --editable {path}\n"
            f"  pytest {path}\n"
            f"  trainer train {path}/example.ini",
            file=sys.stderr,
        )


def _plugin_name(folder: Path, registry: Registry) -> str:
    name = "_".join(re.findall(r"[a-z0-9]+", folder.resolve().name.lower())).removeprefix(
        "trainer_"
    )
    if not name[:1].isalpha():
        raise ConfigError(f"{folder}: a plugin's name starts with a letter from a to z.")
    for plugin in registry.plugins:
        if plugin.name == name:
            raise ConfigError(f"there is a plugin {plugin} already. Choose another name.")
    return name


def _example_data() -> str:
    """Points in a square, labelled by whether they lie in a circle."""
    generator = random.Random(0)
    points = [(generator.uniform(-1, 1), generator.uniform(-1, 1)) for _ in range(400)]
    rows = (f"{x:.3f},{y:.3f},{int(math.hypot(x, y) < 0.8)}\n" for x, y in points)
    return "x,y,inside\n" + "".join(rows)
