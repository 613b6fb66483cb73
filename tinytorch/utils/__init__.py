"""Utilities. Each loads on first use."""

from tinytorch._base.errors import missing_names

__all__ = ["data", "hooks"]

__getattr__ = missing_names(__name__, lazy=(*__all__, "tensorboard"))  # the last needs an optional package
