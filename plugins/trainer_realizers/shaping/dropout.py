from trainer.api import Context, Field, Node, Realizer
from trainer_realizers.shaping.naming import behind


class Dropout(Realizer):
    """Adds a `dropout` layer after the section's activation."""

    name = "dropout"
    gives_way = True
    after = ("drop_path",)
    before = ("activation",)

    dropout: float = Field(0, ge=0, lt=1, description="The chance that a value is zeroed.")

    def realize(self, node: Node, context: Context) -> list[Node]:
        if not self.dropout:
            return [node]
        return [node, behind(node, "dropout", "dropout", dropout_rate=self.dropout)]
