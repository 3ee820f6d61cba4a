"""What `trainer verify` found, for people and for scripts."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from trainer.api import Node, listing
from trainer_export.checks.agreement import Agreement

Status = Literal["ok", "diverges", "fused", "in loop", "training only"]


class Limits(NamedTuple):
    tolerance: float
    min_snr: float


@dataclass(frozen=True)
class Quantization:
    dtype: str
    scale: float
    zero_point: int


class Cost(NamedTuple):
    size: int
    #: For one sample, on one thread.
    milliseconds: float
    runtime: str

    def __str__(self) -> str:
        return (
            f"The file has {self.size:,} bytes. Here, on one thread, {self.runtime} takes "
            f"{self.milliseconds:.3g} ms for a sample."
        )


@dataclass
class Finding:
    """About one layer."""

    index: int
    node: Node
    status: Status
    #: `None` if the file has no tensor for it.
    agreement: Agreement | None = None
    quantization: Quantization | None = None
    #: The weights that have other values in the file.
    changed_weights: Sequence[str] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    findings: Sequence[Finding]
    real_samples: int
    random_samples: int
    cost: Cost

    @property
    def first_divergence(self) -> Finding | None:
        return next((finding for finding in self.findings if finding.status == "diverges"), None)

    def as_document(self) -> dict[str, Any]:
        first = self.first_divergence
        return {
            "ok": first is None,
            "first_divergence": first and first.node.name,
            "real_samples": self.real_samples,
            "random_samples": self.random_samples,
            "bytes": self.cost.size,
            "latency_ms": self.cost.milliseconds,
            "layers": list(map(_entry, self.findings)),
        }

    def as_text(self) -> str:
        heading = ["#", "layer", "type", "max error", "cosine", "SNR dB", "status"]
        if any(finding.quantization for finding in self.findings):
            heading[-1:-1] = ["dtype", "scale", "zero point"]
        cells = list(map(_cells, self.findings))
        rows = [heading, *([row.get(title, "") for title in heading] for row in cells)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        sides = ["<" if title in ("layer", "type", "dtype", "status") else ">" for title in heading]
        pattern = "  ".join(
            f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True)
        )
        table = [pattern.format(*row).rstrip() for row in rows]
        return "\n".join([*table, "", str(self.cost), self._verdict()])

    def _verdict(self) -> str:
        counts = {"real": self.real_samples, "random": self.random_samples}
        samples = " and ".join(f"{count} {kind}" for kind, count in counts.items() if count)
        if first := self.first_divergence:
            return f'The first layer that diverges is "{first.node.name}" ({samples} samples).'
        compared = sum(finding.status == "ok" for finding in self.findings)
        if not compared:
            return "Nothing was compared: the file has no tensor for these layers."
        return f"No layer diverges ({compared} compared, on {samples} samples)."


def _entry(finding: Finding) -> dict[str, Any]:
    def finite(number: float) -> float | None:  # JSON has no infinity.
        return number if math.isfinite(number) else None

    agreement = finding.agreement
    return {
        "index": finding.index,
        "name": finding.node.name,
        "type": finding.node.type,
        "status": finding.status,
        "max_error": agreement and finite(agreement.max_error),
        "cosine": agreement and agreement.cosine,
        "snr_db": agreement and finite(agreement.snr),
        "quantization": finding.quantization and asdict(finding.quantization),
        "changed_weights": finding.changed_weights,
    }


def _cells(finding: Finding) -> dict[str, str]:
    node, status = finding.node, finding.status
    cells = {"#": str(finding.index), "layer": node.name, "type": node.type}
    cells["status"] = {"fused": "fused away", "diverges": "DIVERGES"}.get(status, status)
    if finding.changed_weights:
        cells["status"] += f": other values in {listing(finding.changed_weights, 3)}"
    if agreement := finding.agreement:
        cells["max error"] = f"{agreement.max_error:.1e}"
        cells["cosine"] = f"{agreement.cosine:.6f}"
        cells["SNR dB"] = f"{agreement.snr:.1f}"
    if quantization := finding.quantization:
        cells["dtype"] = quantization.dtype
        cells["scale"] = f"{quantization.scale:.3g}"
        cells["zero point"] = str(quantization.zero_point)
    return cells
