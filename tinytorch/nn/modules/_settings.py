"""A short way to write the many layers that only remember their arguments and call one function."""

from dataclasses import MISSING, dataclass, field, fields
from inspect import signature
from typing import Any, ClassVar, TypeVar, dataclass_transform

from tinytorch.nn.modules.module import Module

Class = TypeVar("Class", bound=type)


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def settings(cls: Class) -> Class:
    """Write `__init__` from the class's annotated names, as `dataclass` does."""
    dataclass(eq=False, repr=False)(cls)
    for name in signature(cls).parameters:
        if name in vars(cls):  # a default left on the class would hide a buffer of that name
            delattr(cls, name)
    return cls


@settings
class Layer(Module):
    """The base of layers written with `@settings`."""

    # The settings that `print` shows. None means all of them.
    _shown: ClassVar[tuple[str, ...] | None] = None

    def __post_init__(self) -> None:
        Module.__init__(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for setting in fields(self):  # a pickle may be older than some of the settings
            if setting.default is not MISSING and not hasattr(self, setting.name):
                setattr(self, setting.name, setting.default)

    def extra_repr(self) -> str:
        names = [setting.name for setting in fields(self)] if self._shown is None else self._shown
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in names)


def changed(module: Module, **defaults: Any) -> list[str]:
    """`name=value` for each setting that differs from its default, for `extra_repr`."""
    values = {name: getattr(module, name) for name in defaults}
    return [f"{name}={value}" for name, value in values.items() if value != defaults[name]]
