"""A backward pass for chosen tensors, as in `autograd.grad`: it skips whatever doesn't lead to them."""

from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import Any

from ..graph import Node, Shares


class Pruning:
    """A detour for the engine. Afterwards `found` has the gradient of each wanted node that got one."""

    def __init__(self, wanted: Collection[Node], roots: Iterable[Node], retain_graph: bool) -> None:
        self.wanted, self.retain_graph = wanted, retain_graph
        self.found: dict[Node, Any] = {}
        self.needed = set(wanted)  # the nodes whose gradient must be worked out
        self.relays: set[Node] = set()  # those of them that must pass it on
        oldest = min(node.number for node in wanted)
        for node in sorted(nodes_behind(roots, oldest), key=attrgetter("number")):
            for source in node.inputs:
                if isinstance(source, Node) and source in self.needed:
                    self.needed.add(node)
                    self.relays.add(node)

    def visit(self, node: Node, grad: Any) -> Shares:
        """Keep the gradient if it is wanted, and pass it on if one behind it is."""
        if node in self.wanted:
            self.found[node] = grad
        return node.backward(grad, self.retain_graph, self.needed) if node in self.relays else []


def nodes_behind(roots: Iterable[Node], oldest: int = 0) -> list[Node]:
    """The roots and the nodes behind them, nearest first, back to the one with the number `oldest`."""
    nodes = list(roots)
    seen = set(nodes)
    for node in nodes:
        for source in node.inputs:
            if isinstance(source, Node) and source not in seen and source.number >= oldest:
                seen.add(source)
                nodes.append(source)
    return nodes
