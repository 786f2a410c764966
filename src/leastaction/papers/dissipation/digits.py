"""Handwritten digits: MNIST from the user's files, or the small set that scikit-learn ships."""

import gzip
import math
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leastaction import extras
from leastaction.errors import InputError
from leastaction.native.state import Floats
from leastaction.network.network import Network

CLASSES = 10
_HIDDEN = 32
_BUNDLED_TRAINING = 1200
_MNIST_TRAINING = 3000  # batch descent needs hundreds of passes, and all must fit in minutes
_UNSIGNED_BYTES = b"\0\0\x08"  # how an IDX file of them starts


@dataclass(frozen=True)
class Digits:
    """Images as rows, with labels that are 1 for the digit and 0 for the nine others."""

    credit: str
    X: Floats
    Y: Floats
    test_X: Floats
    test_Y: Floats

    @classmethod
    def of(cls, credit: str, training: tuple[Any, Any], test: tuple[Any, Any]) -> "Digits":
        """Centre the pixels and give their main direction variance 1, so one step suits any set."""
        X, test_X = (
            images.reshape(len(images), -1).astype(float) for images, _ in (training, test)
        )
        mean, size = main_scale(X)
        if not size:
            raise InputError("the training images are all alike")
        Y, test_Y = (np.eye(CLASSES)[labels] for _, labels in (training, test))
        return cls(credit, (X - mean) / size, Y, (test_X - mean) / size, test_Y)

    @property
    def architecture(self) -> str:
        return f"{self.X.shape[1]}-{_HIDDEN}-{CLASSES}"

    def network(self, seed: int) -> Network:
        """One hidden layer of ReLU units and linear outputs, as the authors had."""
        return Network.layered([self.X.shape[1], _HIDDEN, CLASSES], activation="relu", seed=seed)


def main_scale(X: Floats) -> tuple[Floats, float]:
    """The rows' mean, and their deviation along their main direction."""
    mean = X.mean(axis=0)
    if (X[0] == X).all():  # their mean may still differ from them, by rounding
        return mean, 0.0
    return mean, float(np.linalg.norm(X - mean, 2)) / math.sqrt(len(X))


def loss(network: Network, X: Floats, Y: Floats) -> float:
    """The mean of ½ |x_out − y|²."""
    return float(np.sum((network(X) - Y) ** 2) / (2 * len(X)))


def hits(outputs: Floats, Y: Floats) -> NDArray[np.bool_]:
    """Whether each row's largest output is its digit."""
    return np.asarray(outputs.argmax(axis=1) == Y.argmax(axis=1))


def bundled_digits() -> Digits:
    try:
        from sklearn.datasets import load_digits
    except ModuleNotFoundError:
        advice = extras.advice("sklearn", "the small digit set")
        raise InputError(f"{advice}, or name a folder of MNIST files with --mnist") from None
    X, y = load_digits(return_X_y=True)
    credit = (
        "the 8 × 8 digits of Alpaydin and Kaynak (1998), Optical Recognition of Handwritten "
        "Digits, UCI Machine Learning Repository, as shipped with scikit-learn"
    )
    split = _BUNDLED_TRAINING
    return Digits.of(credit, (X[:split], y[:split]), (X[split:], y[split:]))


def mnist_digits(folder: Path) -> Digits:
    """From the four IDX files under their usual names, each plain or gzipped."""
    if not folder.is_dir():
        raise InputError(f"{folder}: --mnist needs the folder that holds MNIST's IDX files")
    (X, y), test = _part(folder, "train"), _part(folder, "t10k")
    if X.shape[1:] != test[0].shape[1:]:
        raise InputError(f"{folder}: the training and test images differ in size")
    credit = "the IDX files given as MNIST, the digits of LeCun, Cortes and Burges"
    return Digits.of(credit, (X[:_MNIST_TRAINING], y[:_MNIST_TRAINING]), test)


def _part(folder: Path, name: str) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    images, labels = _idx(folder, f"{name}-images", 3), _idx(folder, f"{name}-labels", 1)
    if len(images) != len(labels):
        raise InputError(f"{folder}: {name} has {len(images)} images but {len(labels)} labels")
    if labels.max() >= CLASSES:
        raise InputError(f"{folder}: {name} has the label {labels.max()}, which is no digit")
    return images, labels


def _idx(folder: Path, stem: str, axes: int) -> NDArray[np.uint8]:
    names = [f"{stem}{dash}idx{axes}-ubyte{end}" for dash in "-." for end in ("", ".gz")]
    path = next((folder / name for name in names if (folder / name).is_file()), None)
    if path is None:
        raise InputError(f"{folder}: --mnist needs {names[0]} or {names[1]} in this folder")
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {error}") from error
    start = 4 + 4 * axes
    if data[:4] != _UNSIGNED_BYTES + bytes([axes]) or len(data) < start:
        raise InputError(f"{path}: not an IDX file of unsigned bytes with {axes} axes")
    shape = np.frombuffer(data[4:start], ">u4").tolist()
    if len(data) - start != math.prod(shape) or len(data) == start:
        raise InputError(f"{path}: holds {len(data) - start} values, but its shape is {shape}")
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)
