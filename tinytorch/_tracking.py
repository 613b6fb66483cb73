"""The part of a tensor that faces autograd: `requires_grad`, `grad`, `grad_fn`, hooks and `backward`."""

from __future__ import annotations

import itertools
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ._conversion import require_differentiable
from ._core import engine, views
from ._core.data import TensorBase, mode, settle
from ._core.graph import Node, accumulate, source_of
from ._core.observers import Event, notify
from ._core.public import public
from ._errors import explained, require
from ._ops.copying import filled

if TYPE_CHECKING:
    from ._tensor import Tensor


class RemovableHandle:
    """What registering a hook returns. Call `remove()`, or use it in a `with` block."""

    _ids = itertools.count()

    def __init__(self, hooks: dict[int, Any], hook: Callable[..., Any]) -> None:
        self._hooks, self.id = hooks, next(self._ids)
        hooks[self.id] = hook

    def remove(self) -> None:
        """Stop calling the hook."""
        self._hooks.pop(self.id, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


_SET_DATA = Event("set_data", writes=[0])


class Tracked(TensorBase):
    """A tensor's autograd attributes."""

    @property
    def requires_grad(self) -> bool:
        """Whether autograd records what is done with this tensor."""
        if self._base is not None:
            views.refresh(self)
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self: Any, value: bool) -> None:
        if value:
            require_differentiable(
                self, "only Tensors of floating point and complex dtype can require gradients"
            )
        if self.grad_fn is not None:
            require(
                value,
                "you can only change requires_grad flags of leaf variables. If you want to use a computed "
                "variable in a subgraph that doesn't require differentiation use var_no_grad = var.detach().",
            )
            return
        self._requires_grad, self._cut = bool(value), None
        if value:
            self._base = self._path = self._base_node = None  # a leaf's history starts with itself

    @public
    def requires_grad_(self: Any, requires_grad: bool = True) -> Tensor:
        """Switch recording on or off for this tensor, and return it."""
        if requires_grad:
            require_differentiable(self, "only Tensors of floating point dtype can require gradients")
        self.requires_grad = requires_grad
        return self

    @property
    def grad_fn(self) -> Any:
        """The node of the op that made this tensor, or None for a leaf."""
        views.refresh(self)
        return self._node and self._node.shown

    @property
    def is_leaf(self) -> bool:
        """Whether this tensor has no history. `backward` fills in `.grad` only for leaves."""
        return self.grad_fn is None

    @property
    def grad(self) -> Any:
        """The gradients that `backward` has added up for this tensor, or None."""
        if self._grad is None and self._node is not None and not self._node.retainer:
            warnings.warn(
                "The .grad attribute of a Tensor that is not a leaf Tensor is being accessed. Its .grad "
                "attribute won't be populated during autograd.backward(). If you indeed want the .grad "
                "field to be populated for a non-leaf Tensor, use .retain_grad() on the non-leaf Tensor.\n"
                f"Why: This tensor is the result of {self._node.name()}. A parameter stops being a leaf when "
                "it is replaced by a result, as in w = w - lr * w.grad, w = w * 0.1 or w = w.to(device).\n"
                "Fix: Update it in place inside `with torch.no_grad():`, and call .requires_grad_() last "
                "when making it.",
                stacklevel=2,
            )
        return self._grad

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is not None:
            message = (
                f"assigned grad expected to be a Tensor or None but got grad of type {type(value).__name__}"
            )
            require(isinstance(value, TensorBase), message, TypeError)
            for what, got, expected in (
                ("size", list(value.shape), list(self._array.shape)),
                ("dtype", value.dtype, self.dtype),
                ("device", value.device, self._backend.device),
            ):
                message = (
                    f"attempting to assign a gradient of {what} '{got}' to a tensor of {what} '{expected}'."
                )
                require(
                    got == expected,
                    f"{message} Please ensure that the gradient and the tensor are the same {what}",
                )
        self._grad = value

    @grad.deleter
    def grad(self) -> None:
        self._grad = None

    @property
    def data(self: Any) -> Tensor:
        """The same memory, unseen by autograd. Prefer `detach()`, which notices harmful writes."""
        twin = self.detach()
        twin._counter = [0]
        return twin

    @data.setter
    def data(self: Any, value: Tensor) -> None:
        require(
            isinstance(value, TensorBase),
            f"Variable data has to be a tensor, but got {type(value).__name__}",
            TypeError,
        )
        if self._requires_grad:
            require_differentiable(
                value, "data set to a tensor that requires gradients must be floating point or complex dtype"
            )
        if mode.observers:
            notify(_SET_DATA, (self, value), lambda: None)
        if (value.shape, value.dtype, value._backend) != (self.shape, self.dtype, self._backend):
            self._accumulator = None
        self._array, self.dtype, self._backend = settle(value), value.dtype, value._backend
        self._base, self._path, self._loose, self._pinned = None, None, False, value._pinned
        self._counter = [self._counter[0]]

    @property
    def _version(self) -> int:
        return self._counter[0]

    def detach_(self: Any) -> Tensor:
        """Cut this tensor off from its history, in place."""
        require(self._base is None, "Can't detach views in-place. Use detach() instead.")
        self._node, self._requires_grad, self._cut = None, False, "detach"
        return self

    @public
    def retain_grad(self: Any) -> None:
        """Have `backward` fill in `.grad` for this tensor, though it isn't a leaf."""
        require(self.requires_grad, "can't retain_grad on Tensor that has requires_grad=False")
        if self._node is not None:
            self._node.retainer = weakref.ref(self)

    @property
    def retains_grad(self) -> bool:
        """Whether `retain_grad` was called."""
        return self._node is not None and self._node.retainer is not None

    @public
    def register_hook(self: Any, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Call `hook(grad)` when this tensor's gradient is ready. It may return a replacement."""
        require(self.requires_grad, "cannot register a hook on a tensor that doesn't require gradient")
        node: Any = source_of(self)
        if node.hooks is None:
            node.hooks = {}
        if self._node is None:
            self._hooks = node.hooks
        return RemovableHandle(node.hooks, hook)

    @public
    def register_post_accumulate_grad_hook(self: Any, hook: Callable[[Tensor], None]) -> RemovableHandle:
        """Call `hook(tensor)` each time `backward` has added to this leaf's `.grad`."""
        require(
            self.requires_grad and self.is_leaf,
            "post accumulate grad hooks need a leaf that requires gradient",
        )
        if self._after_grad is None:
            self._after_grad = {}
        return RemovableHandle(self._after_grad, hook)

    @public
    def backward(
        self: Any, gradient: Tensor | None = None, retain_graph: bool | None = None,
        create_graph: bool = False, inputs: Any = None,
    ) -> None:  # fmt: skip
        """Add this tensor's gradient with respect to each leaf to that leaf's `.grad`.

        Args:
            gradient: for a tensor of several elements, how much each one counts.
            retain_graph: keep the saved values, so that backward can run again.
            create_graph: record backward itself, for derivatives of derivatives.
            inputs: fill in `.grad` for these tensors only.
        """
        backward_into([self], [gradient], retain_graph, create_graph, inputs)


def as_list(value: Any) -> list[Any]:
    """One tensor, or any number of them, as a list."""
    return [value] if value is None or isinstance(value, TensorBase) else list(value)


def differentiate(
    outputs: Sequence[Tensor], grads: Sequence[Tensor | None], retain_graph: bool | None, create_graph: bool,
    inputs: Sequence[Tensor] | None,
) -> list[Tensor | None]:  # fmt: skip
    """Check the arguments of a backward pass and run it. Returns the gradients of `inputs`, if given."""
    require(len(outputs) == len(grads), f"got {len(outputs)} tensors and {len(grads)} gradients")
    roots = [_root(place, output, grad) for place, (output, grad) in enumerate(zip(outputs, grads))]
    wanted = None if inputs is None else [_wanted(each) for each in inputs]
    was_on, mode.grad = mode.grad, create_graph
    try:
        found = engine.backward(
            roots, create_graph if retain_graph is None else retain_graph, wanted and set(wanted)
        )
    finally:
        mode.grad = was_on
    return [found.get(node) for node in wanted or ()]


def backward_into(
    outputs: Sequence[Tensor],
    grads: Sequence[Any],
    retain_graph: bool | None,
    create_graph: bool,
    inputs: Any,
) -> None:
    """A backward pass that adds to `.grad`: of all the leaves, or of `inputs`."""
    inputs = None if inputs is None else list(dict.fromkeys(as_list(inputs)))
    require(inputs != [], "`inputs` argument to `backward()` cannot be empty.")
    for tensor, grad in zip(inputs or (), differentiate(outputs, grads, retain_graph, create_graph, inputs)):
        if grad is not None and not tensor.retains_grad:
            accumulate(tensor, grad)


def _wanted(tensor: Tensor) -> Node:
    require(isinstance(tensor, TensorBase), f"all inputs have to be Tensors, but got {type(tensor).__name__}")
    if not tensor.requires_grad:
        fix = "Call .requires_grad_() on it before the forward pass."
        raise explained(RuntimeError, "One of the differentiated Tensors does not require grad", fix=fix)
    return source_of(tensor)


def _root(place: int, output: Tensor, grad: Tensor | None) -> tuple[Node, Tensor]:
    """Where a backward pass starts, and the gradient that it starts with."""
    if not output.requires_grad:
        known = {
            "detach": "It comes from detach().",
            "no_grad": "It was computed under no_grad, or is a gradient taken without create_graph=True.",
        }
        guess = (
            "Either no input has requires_grad=True, or the graph was cut on the way: by .item(), .numpy(), "
            "torch.tensor(...), .detach(), no_grad, or a step with whole-number results such as argmax."
        )
        raise explained(
            RuntimeError,
            f"element {place} of tensors does not require grad and does not have a grad_fn",
            f"No graph leads to this tensor of shape {list(output.shape)}. "
            f"{known.get(output._cut or '', guess)}",
            "Print .grad_fn after each step to find the first None, and keep to tensor operations from "
            "there.",
        )
    if grad is None:
        if output._array.size != 1:
            raise explained(
                RuntimeError,
                "grad can be implicitly created only for scalar outputs",
                f"backward() starts from one number, and this tensor has shape {list(output.shape)}.",
                "Reduce it first, as in y.sum().backward(), or say how much each element counts: "
                "y.backward(torch.ones_like(y)).",
            )
        if output.dtype.is_complex:
            raise explained(
                RuntimeError,
                f"grad can be implicitly created only for real scalar outputs but got {output.dtype}",
            )
        return source_of(output), filled(output._backend, output._array.shape, 1, output.dtype)
    require(
        isinstance(grad, TensorBase),
        f"gradients can be either Tensors or None, but got {type(grad).__name__}",
        TypeError,
    )
    require(
        grad.shape == output.shape,
        f"Mismatch in shape: grad_output[{place}] has a shape of {grad.shape} and output[{place}] has a "
        f"shape of {output.shape}.",
    )
    return source_of(output), grad
