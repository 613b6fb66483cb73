"""Backward: walk the graph from its newest node to its oldest, applying the chain rule.

Whatever used a node's result is newer, and has had its turn, so the node's gradient is complete.
There is no recursion, so a graph may be as long as memory allows.
"""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any

from .graph import Node, Shares
from .hooks import run_hooks

# Visits a node in another way: see branches/pruning.py and branches/anomaly.py.
Detour = Callable[[Node, Any], Shares]


def backward(arriving: Shares, retain_graph: bool, detour: Detour | None = None) -> None:
    """Send gradients down to the leaves. `arriving` starts as [(the loss's node, a gradient of 1)]."""
    waiting: dict[Node, Any] = {}  # the gradient that has reached each node so far
    queue: list[tuple[int, Node]] = []  # the same nodes, as a heap with the newest on top
    while arriving or queue:
        for node, grad in arriving:
            if node in waiting:
                waiting[node] = waiting[node] + grad  # paths meet, so their gradients add
            else:
                waiting[node] = grad
                heappush(queue, (-node.number, node))

        _, node = heappop(queue)
        grad = waiting.pop(node)
        if node.hooks or node.retainer:  # someone called register_hook() or retain_grad()
            grad = run_hooks(node, grad)
        arriving = detour(node, grad) if detour else node.backward(grad, retain_graph)
