from trainer.api import Fraction, GraphRealizer, hookimpl


class DropoutEverywhere(GraphRealizer):
    name = "dropout_everywhere"

    dropout: Fraction

    def realize(self, graph, context):
        replacements = {}
        for node in graph:
            drop = node.derive("drop", "dropout", node.inputs, dropout_rate=self.dropout)
            if node.type == "fully_connected" and drop.name not in graph:
                replacements[node.name] = [drop, node.replace(inputs=[drop.ref])]
        return graph.substitute(replacements)


@hookimpl
def trainer_components():
    return [DropoutEverywhere]
