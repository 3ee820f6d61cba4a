"""Runs an exported file beside its model, and compares them layer by layer.

Inner tensors are compared with those of the model after the export stage, so a convolution with its
batch normalization folded in. Outputs are compared with those of the model itself.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from torch import nn

from trainer.api import Graph, Model, Node, Recurrent, Ref
from trainer_export.checks import samples
from trainer_export.checks.agreement import Agreement
from trainer_export.checks.samples import Array, Batch
from trainer_export.common.tracing import as_tuple
from trainer_export.onnx.translations.recurrent import arranged_weights
from trainer_export.verify.exported_file import ExportedFile
from trainer_export.verify.findings import Finding, Limits, Quantization, Report
from trainer_export.verify.trials import RawTrials, Trials

# Every tensor of a batch is held twice, so batches are small.
_REAL_SAMPLES, _BATCH_SIZE = 64, 4


@dataclass(frozen=True)
class _Probe:
    """A tensor of the file, and the value of the model that it should equal."""

    node: str
    #: An inner value, or the number of an output.
    value: Ref | int
    tensor: str
    quantization: Quantization | None


def layers_in_order(graph: Graph) -> list[Node]:
    """Each node after those that it reads, and after its body."""
    return [
        inner
        for node in graph.in_order()
        for inner in (*(layers_in_order(node.body) if node.body else ()), node)
    ]


def compare(model: Model, file: ExportedFile, chosen: Sequence[int], limits: Limits) -> Report:
    layout = file.layout or model.blueprint.settings.model.tensor_format
    copy = model.for_export(tensor_format=layout)
    trials = (RawTrials if file.raw else Trials)(model, copy.blueprint)
    file.check_edges(trials.inputs, trials.outputs)
    nodes = layers_in_order(model.blueprint.graph)
    looped = {inner.name for n in nodes if n.body and file.hides_body(n) for inner in n.body.walk()}
    wanted = {nodes[index].name for index in chosen} - looped
    probes = list(_probes(trials, file, wanted))

    real = trials.real(_REAL_SAMPLES, _BATCH_SIZE)
    # Real data may never use some inputs. A quantized file, though, is made for real data only.
    random = [] if real and file.quantized else trials.made_up(_BATCH_SIZE)
    agreements = _run(trials, copy, file, probes, file.in_batches([*real, *random]))

    exported = {node.name: node for node in copy.blueprint.graph.walk()}
    quantizations = {probe.node: probe.quantization for probe in probes if probe.quantization}
    predicting = {node.name for node in model.blueprint.for_prediction.graph.walk()}
    findings = []
    for index in chosen:
        name = nodes[index].name
        finding = Finding(index, nodes[index], "in loop" if name in looped else "fused")
        if name not in predicting:
            finding.status = "training only"
        if agreement := agreements.get(name):
            quiet = file.quantized and agreement.snr >= limits.min_snr
            close = quiet or agreement.relative_error <= limits.tolerance
            finding.status, finding.agreement = "ok" if close else "diverges", agreement
            finding.quantization = quantizations.get(name)
        if name in exported:
            finding.changed_weights = list(_changed_weights(copy, exported[name], file, limits))
        if finding.changed_weights:
            finding.status = "diverges"
        findings.append(finding)
    counts = [sum(len(batch[0]) for batch in kind) for kind in (real, random)]
    sample = [x[:1] for x in [*real, *random][0]]
    return Report(findings, counts[0], counts[1], file.cost(trials, sample))


def _probes(trials: Trials, file: ExportedFile, wanted: Collection[str]) -> Iterator[_Probe]:
    ends = {port.ref: index for index, port in enumerate(trials.model.blueprint.outputs)}
    for ref, index in ends.items():
        if ref.node in wanted:
            tensor = list(trials.outputs)[index]
            yield _Probe(ref.node, index, tensor, file.as_read(tensor)[1])
    for node in trials.exported.graph.walk():
        for ref in (Ref(node.name, index) for index in range(len(node.output_specs))):
            if node.name in wanted and ref not in ends and (name := file.tensor_of(ref)):
                yield _Probe(node.name, ref, *file.as_read(name))


def _run(
    trials: Trials,
    copy: Model,
    file: ExportedFile,
    probes: Sequence[_Probe],
    batches: Sequence[Batch],
) -> dict[str, Agreement]:
    model = trials.model
    agreements = {probe.node: Agreement() for probe in probes}
    expected: dict[Ref | int, Array] = {}

    def record(name: str, module: nn.Module, inputs: Any, result: Any) -> None:
        for index, value in enumerate(as_tuple(result)):
            expected[Ref(name, index)] = value.numpy().copy()

    for node in copy.blueprint.graph.walk():
        if node.name in agreements:
            copy.layers.module_for(node).register_forward_hook(partial(record, node.name))
    tensors = [probe.tensor for probe in probes]
    ours, theirs = model.blueprint.for_prediction, copy.blueprint
    session = file.session(trials, tensors)
    # The model cuts a padded batch to its longest sample, and the file can't. So each is given
    # one more sample, of full length, whose values are then left out.
    is_padded = any(port.padding is not None for port in ours.inputs)
    filler = trials.for_file(samples.random_inputs(model, int(is_padded)))
    for given in batches if probes else ():
        batch = [np.concatenate(pair) for pair in zip(given, filler, strict=True)]
        share = Fraction(len(given[0]), len(batch[0]))
        inputs = trials.for_model(batch)
        samples.predict(copy, samples.relayout(inputs, ours.inputs, theirs.inputs))
        outputs = samples.relayout(samples.predict(model, inputs), ours.outputs, theirs.outputs)
        expected.update(enumerate(outputs))
        for probe, found in zip(probes, session.run(batch, tensors), strict=True):
            if probe.value in expected:  # It is not, for a layer that no output needs.
                agreements[probe.node].add(
                    _first(expected[probe.value], share), _first(found, share)
                )
    return agreements


def _first(values: Array, share: Fraction) -> Array:
    return values.ravel()[: int(values.size * share)]


def _changed_weights(copy: Model, node: Node, file: ExportedFile, limits: Limits) -> Iterator[str]:
    """This finds what no sample would, such as a changed row of an embedding."""
    weights = copy.layers.module_for(node).state_dict()
    forms = {path: [weight.numpy(), weight.numpy().T] for path, weight in weights.items()}
    if trait := node.trait(Recurrent):
        for path, array in arranged_weights(trait, weights).items():
            forms.setdefault(path, []).append(array)
    for path, candidates in forms.items():
        name = f"{node.weight_key}.{path}"
        if (found := file.weight(name)) is None:
            continue
        stored, rounding = found
        agreements = [Agreement().add(f, stored) for f in candidates if f.size == stored.size]
        closest = min(agreements, key=attrgetter("max_error"), default=Agreement())
        if closest.max_error > rounding + limits.tolerance * max(1, closest.magnitude):
            yield name
