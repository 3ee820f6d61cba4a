"""The components that rewrite a graph."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from trainer.config.component import Component
from trainer.graph.graph import Graph, Node
from trainer.graph.layers import Layer
from trainer.graph.specs import Specs
from trainer.plugin.columns import ColumnType
from trainer.plugin.data import DataSet

if TYPE_CHECKING:
    from torch import Tensor

#: `assemble` and `expand` make the model. `train` and `export` make a variant for one purpose.
Stage = Literal["assemble", "expand", "train", "export"]


class Context(Protocol):
    """What a realizer may ask for."""

    @property
    def input_specs(self) -> Specs:
        """The specs of the node's inputs. Not known in the assemble stage."""

    @property
    def weights(self) -> MutableMapping[str, Tensor]:
        """In the export stage, the weights by name. Replace tensors; don't change them."""

    @property
    def fitted(self) -> Mapping[str, Any] | None:
        """What the training set has learnt. With `None`, the config is realized again once it has.

        Only the model's inputs and the shapes of weights may depend on it.
        """

    @property
    def train_set(self) -> DataSet | None:
        """The keys of `[train_set]`, unless the config lacks it or they have a mistake."""

    def column_type(self, name: str) -> ColumnType:
        """The column type of that name, with the keys of its section."""

    def warn(self, message: str, key: str | None = None) -> None:
        """Report something doubtful. It is an error under `--strict`."""

    def note(self, message: str, key: str | None = None) -> None:
        """Point out something correct but surprising, in `trainer check`."""

    def layer_class(self, type: str) -> type[Layer] | None:
        """The layer of that name, if there is one."""

    def find(self, name: str) -> Node | None:
        """A node that has been declared so far, as it was before it was realized."""

    def reserve(self, nodes: int) -> None:
        """Refuse the config if that many more nodes are too many. Call it before making them."""

    def include(
        self, path: Path, params: Mapping[str, Any] | None = None, *, assembled: bool = False
    ) -> Graph:
        """The layers of another config, as written or after an assemble stage of their own."""

    def probe(self, body: Graph, inputs: Specs) -> Graph:
        """A body expanded for those inputs, to read shapes from. Raises `ConfigError`."""

    def keep(self, name: str, fetch: Callable[[], str]) -> str:
        """Text that a run folder stores, so that `fetch` is not needed to open it."""


class Rewrite(Component):
    """What the two forms of realizer share."""

    kind = "realizer"
    #: When it runs: `assemble`, `expand`, `train` or `export`.
    stage: ClassVar[Stage] = "expand"
    #: Realizers by name. One that runs earlier wraps those that run later.
    before: ClassVar[Sequence[str]] = ()
    #: Realizers that run earlier than this one, by name.
    after: ClassVar[Sequence[str]] = ()


class Realizer(Rewrite):
    """Replaces each node that sets one of its keys, or that has its `macro` type."""

    #: A section type that this realizer expands. Its keys then belong to that type alone.
    macro: ClassVar[str | None] = None

    @abstractmethod
    def realize(self, node: Node, context: Context) -> Sequence[Node] | Graph:
        """The nodes that take the place of `node`, whose keys for this realizer are gone.

        Its readers move to the last of them, or to the `outputs` of a returned graph. Of such a
        graph, only what the outputs need is kept.
        """


class GraphRealizer(Rewrite):
    """Rewrites the whole graph. Its keys stand in `[model]`; without keys it always runs.

    In the train and export stages, which only this form can join, it is also given each body.
    """

    @abstractmethod
    def realize(self, graph: Graph, context: Context) -> Graph:
        """The new graph. Twice must give the same as once."""
