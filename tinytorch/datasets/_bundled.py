"""The datasets in `files/`. Each call reads afresh, so changing one result never affects the next."""

from pathlib import Path

import numpy as np

from .._base.browser import fetched
from ._labelled import LabelledDataset

FILES = Path(__file__).with_name("files")
DARKEST_PIXEL = 16
CLOTHES = "T-shirt,trousers,pullover,dress,coat,sandal,shirt,sneaker,bag,ankle boot"


def iris() -> LabelledDataset:
    """150 iris flowers: four lengths in centimetres (float32) and the species (int64, 0 to 2).

    The rows are sorted by species, 50 of each. From R. A. Fisher (1936), CC BY 4.0.
    """
    cells = np.loadtxt(FILES / "iris.csv", delimiter=",", dtype=str, encoding="ascii")
    species, labels = np.unique(cells[1:, -1], return_inverse=True)
    features = cells[1:, :-1].astype(np.float32)
    return LabelledDataset(features, labels.astype(np.int64), cells[0, :-1].tolist(), species.tolist())


def digits() -> LabelledDataset:
    """1,797 handwritten digits: float32 images of shape (1, 8, 8), from 0 (paper) to 1 (ink).

    The labels are int64, 0 to 9. From E. Alpaydin and C. Kaynak (1998), CC BY 4.0.
    """
    rows = np.loadtxt(FILES / "digits.csv.gz", delimiter=",", dtype=np.int64, encoding="ascii")
    images = rows[:, :-1].reshape(-1, 1, 8, 8).astype(np.float32) / DARKEST_PIXEL
    return LabelledDataset(images, rows[:, -1].copy(), class_names=list("0123456789"))


def fashion(train: bool = True) -> LabelledDataset:
    """Photographs of clothes: float32 images of shape (1, 28, 28), from 0 (background) to 1.

    There are 9,000 to train on, and with `train=False` 2,000 others to test on. The labels are int64, 0 to 9,
    and each run of ten images from the start holds one of every class. Part of Fashion-MNIST, by H. Xiao,
    K. Rasul and R. Vollgraf (2017), MIT licence.
    """
    if not isinstance(train, bool):
        raise TypeError(f"train must be True or False, not {train!r}. For the test images, pass train=False.")
    part = "train" if train else "test"
    with np.load(fetched(FILES / "fashion.npz")) as arrays:
        images, labels = arrays[f"{part}_images"], arrays[f"{part}_labels"]
    features = images[:, None].astype(np.float32) / 255
    return LabelledDataset(features, labels.astype(np.int64), class_names=CLOTHES.split(","))


def penguins_csv() -> Path:
    """The path of a raw CSV file, with text and gaps, about 344 penguins. Read it with `pandas.read_csv`.

    Collected by Kristen Gorman and the Palmer Station LTER in Antarctica (2007 to 2009), CC0.
    """
    return FILES / "penguins.csv"


def alice() -> str:
    """The text of Lewis Carroll's *Alice's Adventures in Wonderland* (1865, public domain), in ASCII."""
    return (FILES / "alice.txt").read_text(encoding="ascii")
