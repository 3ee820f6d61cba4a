from typing import Any

from trainer.api import Node


def behind(node: Node, suffix: str, type: str, /, **keys: Any) -> Node:
    """A new node `NAME/suffix` that reads `node`, and takes no name from a block's own layers."""
    while node.body is not None and suffix in node.body:
        suffix += "_"
    return node.derive(suffix, type, [node], **keys)
