"""Validates every section that is not a layer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ByteSize, Field

from trainer.config.component import Component
from trainer.config.sections import DATA_SECTIONS, NAMED_GROUPS, Config, Section, normal_name
from trainer.errors import listing, suggest
from trainer.plugin.batches import Transform
from trainer.plugin.columns import ColumnType
from trainer.plugin.data import DataSet
from trainer.plugin.engines import Engine
from trainer.plugin.fields import Count, Name
from trainer.plugin.formats import Extension
from trainer.plugin.realizers import GraphRealizer
from trainer.plugin.registry import MODEL_KEY, Registry
from trainer.plugin.training import Callback, Metric, Optimizer, Scheduler
from trainer.realize import rewrites
from trainer.realize.passes.workspace import Workspace

C = TypeVar("C", bound=Component)
E = TypeVar("E", bound=Extension)

#: The settings sections whose `type` names a component.
TYPED_SECTIONS: Mapping[str, type[Component]] = {
    "optimizer": Optimizer,
    "scheduler": Scheduler,
    **dict.fromkeys(DATA_SECTIONS, DataSet),
}
#: Those that have a component's name after a dot.
NAMED_SECTIONS: Mapping[str, type[Component]] = dict(
    zip(NAMED_GROUPS, (Callback, Transform, ColumnType), strict=True)
)


class ModelSettings(Component):
    """How the model is trained."""

    kind = "section"
    name = "model"
    gives_way = ("disable_rewrites", "steps_per_epoch")

    epochs: Count = Field(1, description="Passes over the training set.")
    batch_size: Count = Field(1, description="Samples per update, over all processes.")
    seed: int = Field(0, ge=0, lt=2**63, description="For starting weights, shuffling, dropout.")
    drop_last: bool = Field(False, description="Leave out a last, smaller batch in training.")
    metrics: tuple[Name, ...] | None = Field(
        None, description="What to report beside the loss. By default accuracy, or MAE and RMSE."
    )
    device: Name = Field(
        "auto",
        pattern=r"^(auto|cpu|mps|cuda(:[0-9]+)?)$",
        description="`cpu`, `cuda`, `cuda:N` or `mps`. `auto` takes CUDA if it is there.",
    )
    precision: Literal["fp32", "bf16", "fp16"] = Field(
        "fp32", description="The arithmetic of training. Weights stay 32-bit."
    )
    compile: bool = Field(False, description="Compile the forward and the backward pass.")
    micro_batch: Count | None = Field(None, description="Run each batch in slices of this size.")
    memory_budget: Annotated[ByteSize, Field(gt=0)] | None = Field(
        None, description="The most memory that training may add, such as `100MB`."
    )
    tensor_format: Literal["NCHW", "NHWC"] = Field(
        "NCHW", description="`NHWC`: data, predictions and exports have images as `H:W:C`."
    )
    checkpoint_seconds: float = Field(
        60, ge=0, description="The time between checkpoints within an epoch."
    )
    steps_per_epoch: Count | None = Field(
        None, description="Makes an epoch this many updates, and not one pass: for endless data."
    )
    disable_rewrites: tuple[Name, ...] = Field(
        (), description="Speed-ups to do without, by name, or `all`. Results stay the same."
    )


@dataclass(frozen=True)
class Settings:
    model: ModelSettings
    optimizer: Optimizer | None
    scheduler: Scheduler | None
    data_sets: Mapping[str, DataSet]
    #: The metrics that `[model]` names or, without that key, every default one.
    metrics: Sequence[Metric]
    callbacks: Sequence[Callback]
    extensions: Sequence[Extension]
    graph_realizers: Mapping[type[GraphRealizer], GraphRealizer]
    transforms: Sequence[Transform] = ()
    #: Those that have a section. Any other has its defaults.
    column_types: Sequence[ColumnType] = ()

    @property
    def all_callbacks(self) -> list[Callback]:
        return [*self.callbacks, *(c for e in self.extensions for c in e.callbacks())]

    @property
    def all_transforms(self) -> list[Transform]:
        return [*self.transforms, *(t for e in self.extensions for t in e.batch_transforms())]

    @property
    def engines(self) -> list[Engine]:
        return [extension for extension in self.extensions if isinstance(extension, Engine)]

    def extension(self, kind: type[E]) -> E:
        return next(extension for extension in self.extensions if isinstance(extension, kind))


def read_settings(config: Config, workspace: Workspace) -> Settings:
    registry, section = workspace.registry, config.section("model")
    shares = _share_out(section, workspace)

    def parse(component: type[C]) -> list[C]:
        parsed = workspace.parse(component, shares.get(component, {}), section.origin)
        if component not in shares:
            workspace.used.discard(component)
        return [parsed] if parsed else []

    model = next(iter(parse(ModelSettings)), ModelSettings.parse({}))
    _check_rewrites(model, section, workspace)
    metrics = _choose_metrics(model, shares, section, workspace)
    typed: dict[str, Any] = {
        name: component
        for name, base in TYPED_SECTIONS.items()
        if name in config.settings and (component := _typed(config.settings[name], base, workspace))
    }
    data_sets = {name: typed[name] for name in DATA_SECTIONS if name in typed}
    _check_data_sets(data_sets, config, workspace)
    return Settings(
        model,
        typed.get("optimizer"),
        typed.get("scheduler"),
        data_sets,
        [metric for component in metrics for metric in parse(component)],
        _read_named(Callback, config, workspace),
        [parsed for component in registry.components(Extension) for parsed in parse(component)],
        {
            component: parsed
            for component in registry.components(GraphRealizer)
            if component in shares or not component.declared_keys()
            for parsed in parse(component)
        },
        _read_named(Transform, config, workspace),
        _read_named(ColumnType, config, workspace),
    )


def owner_of_model_key(key: str, registry: Registry) -> type[Component] | None:
    is_core = registry.keeps_key(ModelSettings, key, MODEL_KEY)
    return ModelSettings if is_core else registry.owner(MODEL_KEY, key)


def _share_out(section: Section, workspace: Workspace) -> dict[type[Component], dict[str, Any]]:
    """The keys of `[model]`, by the component that owns them."""
    registry = workspace.registry
    shares: dict[type[Component], dict[str, Any]] = {}
    for key, value in section.values.items():
        with workspace.diagnostics.catching(section.origin):
            owner = owner_of_model_key(key, registry)
            if owner:
                shares.setdefault(owner, {})[key] = value
            else:
                known = [*ModelSettings.declared_keys(), *registry.names(MODEL_KEY)]
                hint = suggest(key, known) or registry.describe_absent()
                workspace.diagnostics.error(f'unknown key "{key}".{hint}', section.origin, key)
    return shares


def _check_rewrites(model: ModelSettings, section: Section, workspace: Workspace) -> None:
    known = [rewrites.ALL, *rewrites.names(workspace.registry)]
    for name in model.disable_rewrites:
        if name not in known:
            hint = suggest(name, known) or f" Known: {listing(known, 30)}."
            message = f'unknown rewrite "{name}".{hint}'
            workspace.diagnostics.error(message, section.origin, "disable_rewrites")


def _choose_metrics(
    model: ModelSettings,
    shares: Mapping[type[Component], Mapping[str, Any]],
    section: Section,
    workspace: Workspace,
) -> list[type[Metric]]:
    registry, diagnostics = workspace.registry, workspace.diagnostics
    chosen = [m for m in registry.components(Metric) if m.default_for and model.metrics is None]
    for name in dict.fromkeys(model.metrics or ()):
        if name not in registry.names(Metric.kind):
            message = registry.describe_unknown(Metric.kind, name)
            diagnostics.error(message, section.origin, "metrics")
            continue
        with diagnostics.catching(section.origin):
            chosen.append(registry.get(Metric, name))
            workspace.used.add(chosen[-1])
    for owner, values in shares.items():
        if issubclass(owner, Metric) and owner not in chosen:
            key = next(iter(values))
            diagnostics.error(f'"{key}" needs "{owner.name}" in metrics.', section.origin, key)
    return chosen


def _typed(section: Section, base: type[C], workspace: Workspace) -> C | None:
    with workspace.diagnostics.catching(section.origin):
        if "type" not in section.values:
            known = ", ".join(workspace.registry.names(base.kind))
            workspace.diagnostics.error(f'needs the key "type": one of {known}.', section.origin)
            return None
        component = workspace.registry.get(base, normal_name(section.values["type"]))
        return workspace.parse(component, section.without("type").values, section.origin)
    return None


def _read_named(base: type[C], config: Config, workspace: Workspace) -> list[C]:
    components = []
    for name, section in config.settings.items():
        if NAMED_SECTIONS.get(name.partition(".")[0]) is base:
            with workspace.diagnostics.catching(section.origin):
                component = workspace.registry.get(base, name.partition(".")[2])
                components.append(workspace.parse(component, section.values, section.origin))
    return [component for component in components if component]


def _check_data_sets(
    data_sets: Mapping[str, DataSet], config: Config, workspace: Workspace
) -> None:
    error, train = workspace.diagnostics.error, data_sets.get("train_set")
    if train and train.validation_split and "valid_set" in config.settings:
        origin = config.section("train_set").origin
        error("use validation_split or [valid_set], not both.", origin, "validation_split")
    for name, data_set in data_sets.items():
        origin = config.section(name).origin
        if name != "train_set" and data_set.validation_split:
            error("validation_split belongs in [train_set].", origin, "validation_split")
        for key in ("scale", "standardize") if train else ():
            if key in data_set.model_fields_set and getattr(data_set, key) != getattr(train, key):
                error(f"{key} must be as in [train_set], which sets it for all data.", origin, key)
        if not train and data_set.standardize:
            error("standardize needs a [train_set] to learn from.", origin, "standardize")
