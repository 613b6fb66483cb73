"""The shape that every dataset in this package has: an array of features and an array of labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinytorch.utils.data import Dataset


class LabelledDataset(Dataset[Any]):
    """A dataset whose sample `i` is `(features[i], labels[i])`, or `features[i]` if there are no labels.

    Label `k` stands for `class_names[k]`, where the classes have names.
    """

    def __init__(
        self,
        features: np.ndarray,
        labels: np.ndarray | None,
        feature_names: Sequence[str] = (),
        class_names: Sequence[str] = (),
    ) -> None:
        if labels is not None and len(labels) != len(features):
            raise ValueError(f"There are {len(features)} rows of features but {len(labels)} labels.")
        self.features, self.labels = features, labels
        self.feature_names, self.class_names = list(feature_names), list(class_names)

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, index: Any) -> Any:
        if self.labels is None:
            return self.features[index]
        return self.features[index], self.labels[index]

    def __repr__(self) -> str:
        classes = f", {len(self.class_names)} classes" if self.class_names else ""
        return f"{type(self).__name__}({len(self)} samples of shape {self.features.shape[1:]}{classes})"
