"""Pictures of what is inside tensors, graphs, data loaders and training runs.

Each view is one call. Leave its result as the last line of a notebook cell to see it, or call
``.save(path)`` on it. Views fetch nothing from the network, and most accept real PyTorch objects too.
"""

from importlib import import_module
from typing import Any

# Each module's public names. They are loaded on first use, as plotting libraries are slow to import.
_NAMES = {
    "_graphs.graph": ["graph"],
    "_graphs.stepper": ["backward"],
    "_interactive": ["Interactive"],
    "_loaders.batches": ["batches"],
    "_loaders.explorer": ["loader_explorer"],
    "_loaders.timeline": ["worker_timeline"],
    "_picture": ["Picture"],
    "_profile": ["profile", "transfers"],
    "_shards": ["shards"],
    "_source": ["source"],
    "_speedups.roofline": ["roofline"],
    "_speedups.views": ["kernel_playground", "speedups"],
    "_static_graph": ["static_graph"],
    "_tensors.bits": ["bits", "bits_explorer"],
    "_tensors.broadcast": ["broadcast", "broadcast_explorer"],
    "_tensors.grid": ["grid"],
    "_tensors.indexing": ["indexing", "indexing_explorer"],
    "_tensors.promotion": ["promotion", "promotion_explorer"],
    "_tensors.storage": ["storage"],
    "_training.augmentation": ["augmentation_explorer"],
    "_training.boundary": ["decision_boundary"],
    "_training.capacity": ["capacity_explorer"],
    "_training.curves": ["LossCurve", "curves"],
    "_training.gradients": ["gradient_sizes"],
    "_training.images": ["images", "heatmap", "confusion_matrix"],
    "_training.losses": ["loss_explorer", "threshold_explorer"],
    "_training.mistakes": ["mistakes"],
    "_training.progress": ["progress_bar"],
    "_training.quiz": ["curve_quiz"],
    "_training.summary": ["summary"],
}
_EXPORTS = {name: module for module, names in _NAMES.items() for name in names}

__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"tinytorch.viz has no view called {name!r}. It has: {', '.join(__all__)}.")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
