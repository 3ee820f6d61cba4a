"""Everything that a plugin may import. Importing it loads neither torch nor NumPy."""

from typing import TYPE_CHECKING, Any

from pydantic import Field

from trainer.atomic import atomic_path, write_atomically
from trainer.cli.command import Command
from trainer.config.component import Component
from trainer.config.keys import Key
from trainer.config.sections import Config, Section, SectionBuilder, as_items, as_text, normal_name
from trainer.diagnostics import Diagnostics
from trainer.errors import (
    ConfigError,
    DataError,
    RunError,
    TrainerError,
    TrainerWarning,
    listing,
    suggest,
    warn,
)
from trainer.executor.load import open_model
from trainer.graph.graph import Graph, Node
from trainer.graph.layers import (
    Body,
    Container,
    Footprint,
    InputLayer,
    Layer,
    Loss,
    Penalty,
    PureLayer,
    Task,
    WeightShapes,
)
from trainer.graph.node import Ref, WeightSource
from trainer.graph.reparametrization import Reparametrization
from trainer.graph.specs import Specs, TensorSpec
from trainer.graph.traits import (
    AddsLoss,
    Affine,
    AlongAxes,
    BatchNorm,
    Mergeable,
    Recurrent,
    TakesMask,
    TrainingOnly,
)
from trainer.lazy import lazy_module, require_extra
from trainer.origin import Location, Origin
from trainer.plan.costs import flops
from trainer.plan.memory import plan_training
from trainer.plugin.batches import Batch, Transform
from trainer.plugin.columns import CellForm, ColumnType, Exhibit, ReadsColumn, TableColumn
from trainer.plugin.data import Chart, Column, DataSet, Port, Samples, Stream
from trainer.plugin.discovery import discover
from trainer.plugin.engines import Backward, Engine, Shards
from trainer.plugin.fields import Connection, Count, Fraction, Name, Pair, Shape
from trainer.plugin.formats import (
    ConfigFormat,
    ExportFormat,
    Extension,
    PredictionFormat,
    Translation,
    WeightFormat,
)
from trainer.plugin.hooks import hookimpl
from trainer.plugin.pages import Listing, PageFormat, Plot
from trainer.plugin.realizers import Context, GraphRealizer, Realizer
from trainer.plugin.registry import Registry
from trainer.plugin.starters import Starter, StarterJob, StarterSection
from trainer.plugin.training import (
    Callback,
    Metric,
    Optimizer,
    Parameters,
    Scheduler,
    Step,
    Stepper,
    Steppers,
    Update,
    Weights,
)
from trainer.realize.blueprint import Blueprint
from trainer.realize.settings import ModelSettings
from trainer.realize.writing import write_config
from trainer.runs.blueprints import open_blueprint
from trainer.runs.history import format_figures
from trainer.team import Team

if TYPE_CHECKING:
    from trainer.executor.model import Model
    from trainer.executor.runtime.processes import on_leader
    from trainer.executor.runtime.tensor_files import read_tensors, write_tensors
    from trainer.plugin import data, training

    DataRequest = data.DataRequest[Blueprint]
    Run = training.Run[Model]
else:
    from trainer.plugin.data import DataRequest
    from trainer.plugin.training import Run

__all__ = [
    "AddsLoss",
    "Affine",
    "AlongAxes",
    "Backward",
    "Batch",
    "BatchNorm",
    "Blueprint",
    "Body",
    "Callback",
    "CellForm",
    "Chart",
    "Column",
    "ColumnType",
    "Command",
    "Component",
    "Config",
    "ConfigError",
    "ConfigFormat",
    "Connection",
    "Container",
    "Context",
    "Count",
    "DataError",
    "DataRequest",
    "DataSet",
    "Diagnostics",
    "Engine",
    "Exhibit",
    "ExportFormat",
    "Extension",
    "Field",
    "Footprint",
    "Fraction",
    "Graph",
    "GraphRealizer",
    "InputLayer",
    "Key",
    "Layer",
    "Listing",
    "Location",
    "Loss",
    "Mergeable",
    "Metric",
    "Model",
    "ModelSettings",
    "Name",
    "Node",
    "Optimizer",
    "Origin",
    "PageFormat",
    "Pair",
    "Parameters",
    "Penalty",
    "Plot",
    "Port",
    "PredictionFormat",
    "PureLayer",
    "ReadsColumn",
    "Realizer",
    "Recurrent",
    "Ref",
    "Registry",
    "Reparametrization",
    "Run",
    "RunError",
    "Samples",
    "Scheduler",
    "Section",
    "SectionBuilder",
    "Shape",
    "Shards",
    "Specs",
    "Starter",
    "StarterJob",
    "StarterSection",
    "Step",
    "Stepper",
    "Steppers",
    "Stream",
    "TableColumn",
    "TakesMask",
    "Task",
    "Team",
    "TensorSpec",
    "TrainerError",
    "TrainerWarning",
    "TrainingOnly",
    "Transform",
    "Translation",
    "Update",
    "WeightFormat",
    "WeightShapes",
    "WeightSource",
    "Weights",
    "as_items",
    "as_text",
    "atomic_path",
    "discover",
    "flops",
    "format_figures",
    "hookimpl",
    "lazy_module",
    "listing",
    "normal_name",
    "on_leader",
    "open_blueprint",
    "open_model",
    "plan_training",
    "read_tensors",
    "require_extra",
    "suggest",
    "warn",
    "write_atomically",
    "write_config",
    "write_tensors",
]


# These bring torch with them. Import them under TYPE_CHECKING, or in a lazily loaded module.
_WITH_TORCH = {
    "Model": "model",
    "on_leader": "runtime.processes",
    "read_tensors": "runtime.tensor_files",
    "write_tensors": "runtime.tensor_files",
}


def __getattr__(name: str) -> Any:
    if name in _WITH_TORCH:
        return getattr(lazy_module(f"trainer.executor.{_WITH_TORCH[name]}"), name)
    raise AttributeError(f"module 'trainer.api' has no attribute {name!r}")
