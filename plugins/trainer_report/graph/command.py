"""`trainer graph`: the realized graph as a table, as JSON or as a picture."""

import json
import math
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trainer.api import (
    Blueprint,
    Command,
    ConfigError,
    Graph,
    Node,
    Registry,
    flops,
    lazy_module,
    listing,
    plan_training,
    warn,
    write_atomically,
)
from trainer_report.graph.changes import explanation
from trainer_report.graph.settings import settings_of, settings_text
from trainer_report.graph.text import table

if TYPE_CHECKING:
    from trainer_report.picture import drawing
else:
    drawing = lazy_module("trainer_report.picture.drawing")


class ShowGraph(Command):
    """Show the realized graph with its shapes, parameters, FLOPs, training memory and settings."""

    name = "graph"

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        self.add_model_arguments(parser, weights=False)
        parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
        parser.add_argument("--explain", action="store_true", help="say what each realizer changed")
        parser.add_argument("--output", metavar="FILE.svg", type=Path, help="draw the graph too")
        parser.add_argument(
            "--stage",
            choices=["train", "export"],
            help="show the graph as it is trained, or as it is exported",
        )

    def run(self, args: Namespace, registry: Registry) -> None:
        if args.output and args.output.suffix.lower() != ".svg":
            raise ConfigError(f"{args.output}: the graph is drawn as an .svg file.")
        if args.stage == "export":  # Its realizers transform weights.
            model = self.load_model(args, registry, trained=False)
            blueprint, shown = model.blueprint, model.for_export().blueprint
        else:
            blueprint = self.load_blueprint(args, registry)
            shown = blueprint.specialize("train") if args.stage else blueprint
        if args.output:
            write_atomically(args.output, drawing.draw_graph(shown.graph))
            print(f"Wrote {args.output}.", file=sys.stderr)
        if args.json:
            print(json.dumps(_document(shown, explain=args.explain)))
            return
        if args.explain:
            print(explanation(shown), end="\n\n")
        print(_table(shown), end="\n\n")
        if args.stage != "export":
            _print_training_memory(blueprint)
        if settings := settings_text(shown.graph):
            print(f"Settings, with their defaults:\n{settings}")


def _document(blueprint: Blueprint, *, explain: bool) -> dict[str, Any]:
    def entry(node: Node) -> dict[str, Any]:
        return {
            "name": node.name,
            "type": node.type,
            "inputs": [str(ref) for ref in node.inputs],
            "shapes": [spec.shape for spec in node.output_specs],
            "settings": settings_of(node),
        } | ({"body": [entry(inner) for inner in node.body.in_order()]} if node.body else {})

    nodes = [entry(node) for node in blueprint.graph.in_order()]
    document: dict[str, Any] = {"nodes": nodes, "weights": blueprint.weight_count}
    if explain:
        document["changes"] = [
            {
                "realizer": change.realizer,
                "removed": [node.name for node in change.removed],
                "added": [node.name for node in change.added],
            }
            for change in blueprint.changes
        ]
    return document


def _table(blueprint: Blueprint) -> str:
    graph = blueprint.graph
    heading = ("node", "type", "inputs", "output", "parameters", "FLOPs")
    total = ("total", "", "", "", f"{blueprint.weight_count:,}", f"{sum(map(flops, graph)):,}")
    return table([heading, *_rows(graph, {}), total], number_columns=2)


def _rows(graph: Graph, holders: dict[str, str], indent: str = "") -> Iterator[Sequence[str]]:
    """`holders` has the first node with each weight key, so that a shared weight counts once."""
    for node in graph.in_order():
        size = sum(map(math.prod, node.weight_shapes.values()))
        holder = holders.setdefault(node.weight_key, node.name) if size else node.name
        operations = flops(node)
        yield (
            indent + node.name,
            f"{node.type} (frozen)" if size and not node.trainable else node.type,
            listing(node.inputs, 4),
            _outputs(node),
            "shared" if holder != node.name else f"{size:,}" if size else "",
            f"{operations:,}" if operations else "",
        )
        if node.body:
            yield from _rows(node.body, holders, indent + "  ")


def _outputs(node: Node) -> str:
    specs = node.output_specs
    if len(specs) > 2 and len(set(specs)) == 1:
        return f"{len(specs)} of {specs[0]}"
    return listing(specs, 4)


def _print_training_memory(blueprint: Blueprint) -> None:
    try:
        plan = plan_training(blueprint)
    except ConfigError as error:
        warn(error)
        return
    batch_size = blueprint.settings.model.batch_size
    how = [f"batches of {batch_size:,}"]
    if plan.slice_size < batch_size:
        how.append(f"slices of {plan.slice_size:,}")
    if (recomputed := len(plan.segments) - 1) > 0:
        how.append(f"{recomputed:,} {'segments' if recomputed > 1 else 'segment'} recomputed")
    print(f"Training memory: about {math.ceil(plan.memory / 10**6):,} MB ({', '.join(how)}).\n")
