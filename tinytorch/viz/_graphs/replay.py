"""Replays backward on the side, one node at a time, and keeps the numbers of each step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .._values import dtype_name
from .boxes import MOST_VALUES, Box, Operand
from .reader import Reader


@dataclass
class Flow:
    """The gradient that an op sends to one operand."""

    slot: int
    operand: Operand
    rule: str
    local: np.ndarray | None  # the local derivative, where the rule just multiplies by it
    product: np.ndarray  # what the rule gave
    sent: np.ndarray  # the same, summed over any dimensions that were broadcast
    before: np.ndarray | None  # what other paths had brought to the operand already
    total: np.ndarray
    is_late: bool = False  # the operand has had its turn, which takes a wrong order


@dataclass
class Step:
    """Backward's visit to one box."""

    box: Box
    incoming: np.ndarray | None
    flows: list[Flow]


def backward_order(boxes: Sequence[Box], output: Box, reader: Reader) -> list[Box]:
    """Newest op first, as the engine goes; a leaf as soon as all its users have been."""
    ops = sorted((box for box in boxes if box.kind == "op"), key=lambda box: reader.age(box.origin))
    first_user = {source: op for op in reversed(ops) for _, source in op.sources()}
    order = [] if ops else [output]
    for op in reversed(ops):
        leaves = (source for _, source in op.sources() if source.kind in ("leaf", "parameter"))
        order += [op, *dict.fromkeys(leaf for leaf in leaves if first_user[leaf] is op)]
    return order


def replay(order: Sequence[Box], start: tuple[Box, int], seed: np.ndarray, reader: Reader) -> list[Step]:
    """Visit the boxes in `order`, with `seed` as the gradient of `start`, a box and one of its results."""
    grads: dict[Box, dict[int, np.ndarray]] = {start[0]: {start[1]: seed}}
    steps, visited = [], set()
    with np.errstate(all="ignore"):
        for box in order:
            incoming = grads.get(box, {})
            flows = _flows(box, incoming, grads, reader) if box.kind == "op" and incoming else []
            visited.add(box)
            for flow in flows:
                flow.is_late = flow.operand.source in visited
            steps.append(Step(box, next(iter(incoming.values()), None), flows))
    return steps


def _flows(
    box: Box, incoming: Mapping[int, np.ndarray], grads: dict[Box, dict[int, np.ndarray]], reader: Reader
) -> list[Flow]:
    products = reader.pull(box, incoming)
    local = _local_derivatives(box, incoming, reader)
    flows = []
    for slot, source in box.sources():
        if source.wants_grad and slot in products:
            operand = box.operands[slot]
            outlet = source.outlets[operand.output]
            sent = _sum_to(products[slot], tuple(outlet.shape))
            sent = sent if "complex" in dtype_name(outlet) else sent.real
            before = grads.setdefault(source, {}).get(operand.output)
            total = grads[source][operand.output] = sent if before is None else np.asarray(before + sent)
            rule = reader.rule(box, slot)
            flows.append(Flow(slot, operand, rule, local.get(slot), products[slot], sent, before, total))
    return flows


def _local_derivatives(box: Box, incoming: Mapping[int, np.ndarray], reader: Reader) -> dict[int, np.ndarray]:
    """What each rule multiplies the gradient by. A rule that mixes elements, like matmul's, has no entry."""
    grad = next(iter(incoming.values()))
    if box.results > 1 or not 0 < grad.size <= MOST_VALUES or np.iscomplexobj(grad):
        return {}
    uneven = np.asarray(2.0 ** np.arange(1, grad.size + 1), grad.dtype).reshape(grad.shape)
    probed = reader.pull(box, {0: uneven})
    return {
        slot: local
        for slot, local in reader.pull(box, {0: np.ones_like(grad)}).items()
        if (grad.size == 1 or local.shape == grad.shape)
        and np.allclose(probed[slot], local * (uneven if grad.size > 1 else 2), atol=0, equal_nan=True)
    }


def _sum_to(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Undo broadcasting: an element that was used many times gets the sum of their gradients."""
    if array.ndim < len(shape):
        return np.broadcast_to(array, shape)
    array = np.asarray(array.sum(axis=tuple(range(array.ndim - len(shape)))))
    stretched = tuple(axis for axis, size in enumerate(shape) if size == 1)
    return np.broadcast_to(array.sum(axis=stretched, keepdims=True), shape)
