"""Copying a checkpoint's tensors into a model's: all of them, or none and a list of what doesn't fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from tinytorch import Tensor, no_grad
from tinytorch.nn.parameter import Parameter


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


def copy_state(state_dict: Mapping[str, Any], model: Any, strict: bool, assign: bool) -> _IncompatibleKeys:
    """The work of `Module.load_state_dict`. Returns the names that only one side has."""
    own = model.state_dict(keep_vars=True)
    # Pretrained models are often older than BatchNorm's batch counter. Earlier releases kept no extra state.
    missing = [
        n for n in own if n not in state_dict and not n.endswith(("num_batches_tracked", "_extra_state"))
    ]
    unexpected = [name for name in state_dict if name not in own]
    shared = [name for name in own if name in state_dict]
    problems = [
        f"{kind} key(s) in state_dict: " + ", ".join(f'"{name}"' for name in names) + ". "
        for kind, names in (("Missing", missing), ("Unexpected", unexpected))
        if strict and names
    ]
    extras = [name for name in shared if name.rpartition(".")[2] == "_extra_state"]
    problems += filter(None, (_misfit(n, state_dict[n], own[n]) for n in shared if n not in extras))
    if problems:
        title = f"Error(s) in loading state_dict for {type(model).__name__}:"
        raise RuntimeError("\n\t".join([title, *problems]))
    with no_grad():
        for name in shared:
            if name in extras:
                model.get_submodule(name.rpartition(".")[0]).set_extra_state(state_dict[name])
            elif assign:
                _assign(model, name, state_dict[name], own[name])
            else:
                own[name].copy_(state_dict[name])
    return _IncompatibleKeys(missing, unexpected)


def _assign(model: Any, name: str, new: Tensor, old: Tensor) -> None:
    if isinstance(old, Parameter):
        new = (new if isinstance(new, Parameter) else Parameter(new, False)).requires_grad_(old.requires_grad)
    path, _, last = name.rpartition(".")
    setattr(model.get_submodule(path), last, new)


def _misfit(name: str, stored: Any, own: Tensor) -> str | None:
    if not isinstance(stored, Tensor):
        return (
            f'While copying the parameter named "{name}", expected torch.Tensor or Tensor-like object '
            f"from checkpoint but received {type(stored)}"
        )
    if stored.shape != own.shape:
        return (
            f"size mismatch for {name}: copying a param with shape {stored.shape} from checkpoint, "
            f"the shape in current model is {own.shape}."
        )
    return None
