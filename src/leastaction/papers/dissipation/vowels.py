"""The authors' stream of spoken vowels, from the user's own copy of their `vowels.mat`."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from leastaction.errors import InputError
from leastaction.native.state import Floats
from leastaction.network.network import Network
from leastaction.papers.dissipation.digits import main_scale

_HIDDEN = 100  # the default of the authors' code
_FIELDS = ("X", "Y", "Xtest", "Ytest")


@dataclass(frozen=True)
class Vowels:
    """Frames as rows, in the order spoken. Only the labelled test frames are kept."""

    X: Floats
    Y: Floats  # NaN where a frame has no label
    test_X: Floats
    test_Y: Floats

    @property
    def labels(self) -> int:
        return int(np.isfinite(self.Y[:, 0]).sum())

    @property
    def sizes(self) -> list[int]:
        return [self.X.shape[1], _HIDDEN, self.Y.shape[1]]

    def network(self, seed: int) -> Network:
        """One hidden layer of ReLU units and linear outputs, as the authors had."""
        return Network.layered(self.sizes, activation="relu", seed=seed)


def read_vowels(path: Path) -> Vowels:
    """From a struct `Data` of four matrices with a column a frame, scaled as the digits are."""
    data = _struct(path)
    X, Y, test_X, test_Y = (_frames(path, name, data[name]) for name in _FIELDS)
    Y, test_Y = _targets(path, "", X, Y), _targets(path, "test", test_X, test_Y)
    for name, ours, test in ("X", X, test_X), ("Y", Y, test_Y):
        if ours.shape[1] != test.shape[1]:
            raise InputError(
                f"{path}: Data.{name} has {ours.shape[1]} rows, but Data.{name}test has "
                f"{test.shape[1]}"
            )
    mean, size = main_scale(X)
    if not size:
        raise InputError(f"{path}: the frames of Data.X are all alike")
    scored = np.isfinite(test_Y[:, 0])
    return Vowels((X - mean) / size, Y, (test_X[scored] - mean) / size, test_Y[scored])


def _struct(path: Path) -> Any:
    try:
        content: Any = io.BytesIO(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: --vowels needs a file to read: {error.strerror}") from error
    try:
        with warnings.catch_warnings(action="ignore"):
            data = loadmat(content, variable_names=["Data"]).get("Data")
    except NotImplementedError:
        raise InputError(f"{path}: MATLAB's format 7.3 is not read; save it with -v7") from None
    except Exception as error:  # SciPy has no one error for a damaged file
        raise InputError(f"{path}: not a MATLAB .mat file, or a damaged one: {error}") from error
    if not isinstance(data, np.ndarray) or data.dtype.names is None or data.size != 1:
        raise InputError(f"{path}: --vowels needs one struct named Data, with {', '.join(_FIELDS)}")
    if missing := [name for name in _FIELDS if name not in data.dtype.names]:
        raise InputError(f"{path}: the struct Data lacks {', '.join(missing)}")
    return data.flat[0]


def _frames(path: Path, name: str, matrix: Any) -> Floats:
    dense = isinstance(matrix, np.ndarray) and matrix.ndim == 2
    if not dense or matrix.dtype.kind not in "biuf" or not matrix.size:
        raise InputError(f"{path}: Data.{name} must be a full, real matrix with a column a frame")
    return np.ascontiguousarray(matrix.T, dtype=float)


def _targets(path: Path, part: str, X: Floats, Y: Floats) -> Floats:
    """The checked targets of these inputs, with NaN for the file's infinities."""
    inputs, targets = f"Data.X{part}", f"Data.Y{part}"
    if len(X) != len(Y):
        raise InputError(
            f"{path}: {inputs} has {len(X)} columns and {targets} has {len(Y)}, but each needs a "
            "column a frame"
        )
    if (wrong := np.flatnonzero(~np.isfinite(X).all(axis=1))).size:
        raise InputError(f"{path}: column {wrong[0] + 1} of {inputs} is not finite")
    if Y.shape[1] < 2:
        raise InputError(f"{path}: {targets} needs a row for each of two classes or more")
    labelled = np.asarray(np.isfinite(Y).any(axis=1))
    if not labelled.any():
        raise InputError(f"{path}: no frame of {targets} has a label")
    one_hot = np.isin(Y, (0, 1)).all(axis=1) & ((Y == 1).sum(axis=1) == 1)
    if (wrong := np.flatnonzero(labelled & ~one_hot)).size:
        raise InputError(
            f"{path}: column {wrong[0] + 1} of {targets} must be one 1 among zeros, or all Inf or "
            "NaN where the frame has no label"
        )
    return np.where(labelled[:, None], Y, np.nan)
