import re
from pathlib import Path

from docs import api_reference, generate
from trainer import api

#: Public names that still lack a docstring or a `#:` comment.
KNOWN_GAPS = (
    *("Blueprint", "Component", "ConfigFormat", "Diagnostics", "Graph", "Node", "Registry"),
    *("Specs", "WeightShapes", "hookimpl", "read_tensors", "warn", "write_atomically"),
    *("write_tensors", "AddsLoss.name", "AddsLoss.output", "Affine.weight_axis"),
    *("AlongAxes.axes", "BatchNorm.axis", "BatchNorm.epsilon", "Blueprint.registry"),
    *("Blueprint.settings", "Blueprint.changes", "Blueprint.used_components"),
    *("Blueprint.warnings", "Blueprint.notes", "Blueprint.weight_count"),
    *("Blueprint.rewrites_off", "Blueprint.without_rewrites", "Blueprint.with_model_settings"),
    *("Column.shape", "Component.name", "Component.declared_keys", "Component.declares"),
    *("Component.summary", "Config.location", "Config.settings", "Config.layers"),
    *("Config.with_settings", "Config.with_layers", "ConfigError.problems", "ConfigError.of"),
    *("ConfigFormat.read", "ConfigFormat.write", "DataRequest.blueprint", "DataRequest.classes"),
    *("DataRequest.inputs", "DataRequest.outputs", "DataSet.reads", "Diagnostics.strict"),
    *("Diagnostics.failed", "Diagnostics.warnings", "Diagnostics.notes", "Diagnostics.error"),
    *("Diagnostics.raise_errors", "Footprint.keeps_inputs", "Footprint.keeps_outputs"),
    *("Graph.nodes", "Graph.outputs", "Graph.spec", "Graph.ends", "Graph.cycles"),
    *("Graph.with_nodes", "GraphRealizer.stage", "GraphRealizer.after", "GraphRealizer.realize"),
    *("Layer.build", "Layer.penalty", "Location.file", "Location.line", "Location.folder"),
    *("Location.at", "Loss.task", "Mergeable.keys", "Mergeable.merge"),
    *("Metric.higher_is_better", "Node.name", "Node.type", "Node.inputs", "Node.body"),
    *("Node.origin", "Node.trainable", "Node.clip_norm", "Node.weight_source"),
    *("Node.resolution", "Node.weight_key", "Node.layer", "Node.input_specs"),
    *("Node.output_specs", "Node.weight_shapes", "Node.with_properties", "Node.without"),
    *("Origin.section", "Origin.location", "Origin.keys", "Origin.locate", "Origin.with_key"),
    *("Port.name", "Port.ref", "Port.channels_last", "Realizer.stage", "Realizer.after"),
    *("Recurrent.cell", "Recurrent.unit", "Recurrent.gate_activation"),
    *("Recurrent.bidirectional", "Recurrent.reset_after", "Recurrent.return_sequences"),
    *("Ref.node", "Ref.output", "Ref.parse", "Registry.plugins", "Registry.plugin_of"),
    *("Registry.names", "Registry.get", "Registry.for_file", "Registry.clashes"),
    *("Registry.describe_unknown", "Samples.inputs", "Section.name", "Section.values"),
    *("Section.origin", "Section.with_value", "Section.with_values", "Section.without"),
    *("Stepper.step", "TakesMask.key", "TensorSpec.shape", "TensorSpec.dtype"),
    *("TensorSpec.size", "TensorSpec.with_order", "WeightFormat.read", "Weights.tensors"),
    *("Weights.step",),
)


def test_the_reference_pages_are_current():
    stored = {path.name: path.read_text(encoding="utf-8") for path in generate.FOLDER.glob("*.md")}
    assert stored == generate.render_pages(), "Run `make docs`."


def test_every_name_of_the_api_is_documented():
    page = Path(generate.__file__).with_name("components.md").read_text(encoding="utf-8")
    assert set(api.__all__) - set(re.findall(r"`(\w+)`", page)) == set()


def test_every_public_member_has_a_docstring_or_a_comment():
    assert [name for name in api_reference.undocumented() if name not in KNOWN_GAPS] == []


def test_members_are_read_from_docstrings_comments_and_descriptions():
    members = {
        f"{entry.name}.{member.name}": member
        for entry in api_reference.entries("trainer.api")
        for member in entry.members
    }
    assert members["Scheduler.rate"].signature == "rate(step: int) -> float"
    assert members["Scheduler.rate"].text == api.Scheduler.rate.__doc__
    assert members["Layer.per_sample"].signature == "per_sample: bool"
    assert "inputs" in members["Layer.input_count"].text
    assert members["DataSet.scale"].text == api.DataSet.model_fields["scale"].description
    assert "Realizer.before" in members  # Of a base class that has no entry.
