"""Walks a graph that is made of PyTorch-style nodes, and turns it into boxes."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .boxes import Box, leaf_box


def op_name(node_name: str) -> str:
    """``mse_loss`` for ``MseLossBackward0``."""
    stem = re.sub(r"Backward\d*$", "", node_name.rpartition("::")[2])
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])", "_", stem).lower()


class Reader(ABC):
    """Reads one graph. A subclass knows what its library's nodes keep."""

    def __init__(self) -> None:
        self._boxes: dict[int, Box] = {}

    def node_of(self, tensor: Any) -> Any:
        """The node that made `tensor`, or None."""
        return tensor.grad_fn

    def inputs(self, node: Any) -> Iterable[Any]:
        """The op nodes and leaf tensors that feed `node`, as pairs of (node, None) or (None, leaf)."""
        for before, _ in node.next_functions:
            if before is not None:
                leaf = getattr(before, "variable", None) if before.name().endswith("AccumulateGrad") else None
                yield (before, None) if leaf is None else (None, leaf)

    def node_name(self, node: Any) -> str:
        return node.name()

    def walk(self, outputs: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """The op nodes behind `outputs`, oldest first, and the leaves. No recursion: graphs get deep."""
        nodes = {id(node): node for node in map(self.node_of, outputs) if node is not None}
        leaves: dict[int, Any] = {}
        unvisited = list(nodes.values())
        while unvisited:
            for node, leaf in self.inputs(unvisited.pop()):
                if node is None:
                    leaves[id(leaf)] = leaf
                elif id(node) not in nodes:
                    nodes[id(node)] = node
                    unvisited.append(node)
        return sorted(nodes.values(), key=self.age), list(leaves.values())

    def read(self, nodes: Sequence[Any], outputs: Sequence[Any]) -> list[Box]:
        """Boxes for `nodes` (oldest first), their operands and `outputs`. Operands come before their ops."""
        for node in nodes:
            self.op_box(node)
        for node in nodes:
            self.describe(node, self.op_box(node))
        for tensor in outputs:
            if self.node_of(tensor) is None:
                self.leaf_box(tensor)
        self.link_cuts()
        return _operands_first([*map(self.op_box, nodes), *self._boxes.values()])

    def op_box(self, node: Any) -> Box:
        """The one box of `node`. It stays blank unless `read` was asked for that node."""
        if id(node) not in self._boxes:
            self._boxes[id(node)] = Box("op", node, caption=self.node_name(node))
        return self._boxes[id(node)]

    def leaf_box(self, tensor: Any) -> Box:
        """The one box of a tensor that has no node."""
        if id(tensor) not in self._boxes:
            self._boxes[id(tensor)] = self.describe_leaf(tensor)
        return self._boxes[id(tensor)]

    def box_behind(self, node: Any) -> Box:
        """The box for an entry of `next_functions`."""
        return self.leaf_box(node.variable) if node.name().endswith("AccumulateGrad") else self.op_box(node)

    def find(self, tensor: Any) -> Box | None:
        """The box that shows `tensor`, if it is in this graph."""
        node = self.node_of(tensor)
        return self._boxes.get(id(tensor if node is None else node))

    def describe_leaf(self, tensor: Any) -> Box:
        return leaf_box(tensor)

    def link_cuts(self) -> None:  # noqa: B027 (only our own graphs know of cuts)
        """Join each detached tensor to the one that it was cut from."""

    def output_of(self, tensor: Any) -> int:
        """Which of its node's results `tensor` is."""
        return tensor.output_nr

    @abstractmethod
    def age(self, node: Any) -> int:
        """A number that grows with each node recorded."""

    @abstractmethod
    def describe(self, node: Any, box: Box) -> None:
        """Fill in the box of `node`."""

    @abstractmethod
    def rule(self, box: Box, slot: int) -> str:
        """The formula for the gradient of an op's operand, or "" if it isn't known."""

    @abstractmethod
    def pull(self, box: Box, grads: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
        """Run an op's rules on the gradients of its results, and give each operand's by position.

        This runs no hook, frees nothing and writes to no `.grad`.
        """


def _operands_first(candidates: Sequence[Box]) -> list[Box]:
    ordered: dict[Box, None] = {}
    opened: set[Box] = set()
    for candidate in candidates:
        stack = [candidate]
        while stack:
            missing = [source for _, source in stack[-1].sources() if source not in ordered]
            if missing:
                if stack[-1] in opened:
                    raise ValueError("A value is among its own ancestors. Each op must make a new value.")
                opened.add(stack[-1])
                stack.extend(reversed(missing))
            else:
                ordered[stack.pop()] = None
    return list(ordered)
