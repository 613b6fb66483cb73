"""The words above a stepped graph: what backward does at this step, with its numbers."""

import numpy as np

from .._svg import shorten
from .._values import format_shape
from .boxes import MOST_VALUES, format_array
from .replay import Flow, Step

Line = tuple[str, str]  # a label, and what follows it

_MOST_FLOWS = 3
_COLUMNS = 96


def numbers(array: np.ndarray) -> str:
    """A gradient's values, or its shape and size."""
    text = format_array(array)
    return text if array.size <= MOST_VALUES else f"shape {format_shape(array.shape)}, {text}"


def _term(array: np.ndarray) -> str:
    text = numbers(array)
    return f"({text})" if text.startswith(("-", "shape")) or text.endswith("j") else text


def _flow_lines(flow: Flow, incoming: np.ndarray) -> list[Line]:
    name = flow.operand.label
    lines = [(f"to {name}", f"rule: {flow.rule}")] if flow.rule else []
    if flow.local is not None:
        arithmetic = f"incoming × local = {_term(incoming)} × {_term(flow.local)} = {numbers(flow.product)}"
    else:
        arithmetic = f"gives {numbers(flow.product)}"
    lines.append(("" if lines else f"to {name}", arithmetic))
    if flow.product.size != flow.sent.size:
        lines.append(("", f"{name} was broadcast, so its copies' gradients add up: {numbers(flow.sent)}"))
    if flow.before is not None:
        addition = f"{_term(flow.before)} + {_term(flow.sent)} = " if flow.sent.size <= MOST_VALUES else ""
        lines.append(("", f"paths meet at {name}, so add: {addition}{numbers(flow.total)}"))
    if flow.is_late:
        lines.append(("", f"too late! {name} has had its turn, so this share goes no further"))
    return lines


def explain(step: Step) -> tuple[str, list[Line]]:
    """A heading for `step`, and the lines below it."""
    box = step.box
    if step.incoming is None:
        return box.title(), [("incoming", "nothing: no gradient has reached this box")]
    lines = [("incoming", f"grad = {numbers(step.incoming)}")]
    if box.kind != "op":
        lines.append(("", f"a leaf, so backward() adds this to {box.name}.grad"))
        return f"{box.name} is a leaf", lines
    for flow in step.flows[:_MOST_FLOWS]:
        lines += _flow_lines(flow, step.incoming)
    if len(step.flows) > _MOST_FLOWS:
        lines.append(("", f"and likewise to {len(step.flows) - _MOST_FLOWS} more"))
    heading = box.title() + (f"   ({box.caption})" if box.caption else "")
    return heading, [piece for line in lines for piece in _fitted(*line)]


def _fitted(label: str, text: str) -> list[Line]:
    """A long calculation gets its result on a second line."""
    start, equals, result = text.rpartition(" = ")
    if len(text) > _COLUMNS and equals:
        return [(shorten(label, 24), shorten(start, 2 * _COLUMNS)), ("", f"  = {result}")]
    return [(shorten(label, 24), shorten(text, _COLUMNS))]


def opening(name: str, seed: np.ndarray, n_steps: int) -> tuple[str, list[Line]]:
    """The panel before the first step."""
    start = "its slope with respect to itself" if seed.size == 1 and seed.item() == 1 else "as given"
    ahead = f"backward visits {n_steps} boxes, against the arrows" if n_steps > 1 else "one box to visit"
    lines = [("start", f"{name} gets grad = {numbers(seed)} ({start})"), ("next", ahead)]
    return "the forward pass is done", lines
