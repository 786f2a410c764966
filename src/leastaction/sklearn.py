"""`Regressor` and `Classifier` as scikit-learn estimators. Needs the `sklearn` extra.

The data may be arrays, or tables and columns of pandas, Arrow or Polars.

A row to predict that has no time, or one before the last row learned, is given a time. If the
training rows were a time series, it is 30 spacings after them, so that their last label no longer
sways it. If they were in no order, it is that of the last one. They count as a series if, over the
last 256 rows, most inputs have a correlation above ½ with their previous value.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from leastaction import extras
from leastaction.errors import InputError
from leastaction.laws.law import Law
from leastaction.models.arguments.columns import is_missing
from leastaction.models.classifier import Classifier
from leastaction.models.handle import Handle
from leastaction.models.regressor import Regressor
from leastaction.native.state import Floats

with extras.needed("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.metrics import accuracy_score, r2_score
    from sklearn.utils import assert_all_finite, check_array, check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets, unique_labels
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

__all__ = ["LeastActionClassifier", "LeastActionRegressor"]

_TAIL = 256  # rows that show whether the inputs are a time series
_AHEAD = 30.0  # spacings, after which a series' last rows say little about a row


class _Estimator(BaseEstimator):  # type: ignore[misc]
    _kind: type[Regressor | Classifier]
    model_: Regressor | Classifier

    def __init__(
        self,
        law: Law | None = None,
        *,
        hidden: Sequence[int] | None = None,
        spacing: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.law = law
        self.hidden = hidden
        self.spacing = spacing
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, t: Any = None) -> Self:
        """Start afresh, and learn the rows in order. Without `t` they are one unit apart.

        Every target must have a label.
        """
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None")
        if not _labelled(y := self._labels(y)).any() and len(y):
            raise InputError("y has no label, only NaN, so there is nothing to learn")
        if y.ndim == 2 and len(y) and (blank := np.isnan(y).all(axis=0)).any():
            raise InputError(f"column {blank.argmax()} of y has no label, only NaN")
        for name in "model_", "classes_":
            self.__dict__.pop(name, None)
        return self.partial_fit(X, y, t=t)

    def partial_fit(self, X: Any, y: Any, t: Any = None) -> Self:
        """Learn rows that follow those seen so far. They need have no label."""
        self._run(X, y, t)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, t: Any = None) -> float:
        """R² or accuracy of `predict`, over the rows that have a label."""
        check_consistent_length(X, y, sample_weight)
        rows = _labelled(y := self._labels(y), every=True)
        if not rows.any():
            raise InputError("y has no label to score against")
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        metric = r2_score if self._kind is Regressor else accuracy_score
        return float(metric(_plain(y[rows]), self.predict(X, t)[rows], sample_weight=weights))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _inputs(self, X: Any, reset: bool) -> Any:
        X = _unmasked(X)
        return validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")

    def _run(self, X: Any, y: Any, t: Any, **options: Any) -> Any:
        fresh = not hasattr(self, "model_")
        X, y = self._inputs(X, fresh), None if y is None else self._labels(y)
        check_consistent_length(X, y)
        model = self._new_model() if fresh else self.model_
        predictions = model.run(t, X, y, **options)
        tail: Floats = X[:0] if fresh else self._tail
        self.model_ = model
        self._tail: Floats = np.vstack([tail, X[-_TAIL:]])[-_TAIL:]
        return predictions

    def _new_model(self) -> Regressor | Classifier:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        return self._kind(self.law, hidden=self.hidden, spacing=self.spacing, seed=seed)

    def _each(self, method: str, X: Any, t: Any) -> list[Any]:
        """Each row's answer, as if it alone followed the rows that were learned."""
        check_is_fitted(self)
        X = self._inputs(X, reset=False)
        # Threads may share the estimator, but not its scratch space.
        model = Handle(self.model_).copy_on_floats().model
        if not model.counts["labels"] + model.counts["waiting"]:
            raise InputError("the estimator has had no label yet, so it cannot predict")
        ask = getattr(model, method)
        return [ask(x, t=time) for x, time in zip(X, self._times(X, t), strict=True)]

    def _times(self, X: Floats, t: Any) -> Any:
        """A row with no time, or a past one, must not pass for the next row of a series."""
        handle = Handle(self.model_)
        now = handle.now
        sometime = now + _AHEAD * (self.model_.spacing or 1.0) if _is_series(self._tail) else now
        times = np.full(len(X), -np.inf) if t is None else handle.timeline.floats("t", t)
        check_consistent_length(X, times)
        if np.isnan(times).any():
            raise InputError("the time is missing", int(np.isnan(times).argmax()))
        return np.where(times < now, sometime, times).tolist()


class LeastActionRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Learns numbers from rows in time order. NaN marks a missing input or label.

    Args:
        law, hidden, spacing: as for `leastaction.Regressor`.
        random_state: for the first weights.

    Attributes:
        model_: the `leastaction.Regressor`, which has intervals and `save`.
    """

    _kind = Regressor
    score = _Estimator.score

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: Any, t: Any = None) -> Floats:
        """Predict each row on its own, at its time if that is given. It changes nothing."""
        return np.array(self._each("predict", X, t))

    def partial_fit_predict(self, X: Any, y: Any = None, t: Any = None) -> Any:
        """Like `partial_fit`, but return what was predicted for each row before its label."""
        return self._run(X, y, t)

    def _labels(self, y: Any) -> Any:
        options = {"ensure_2d": False, "ensure_all_finite": "allow-nan", "ensure_min_samples": 0}
        return check_array(_unmasked(y), dtype=float, input_name="y", **options)


class LeastActionClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Learns classes from rows in time order. NaN or None marks a missing input or label.

    Args:
        law, hidden, spacing: as for `leastaction.Classifier`.
        random_state: for the first weights.

    Attributes:
        classes_: those seen or announced so far, sorted.
        model_: the `leastaction.Classifier`.
    """

    _kind = Classifier
    model_: Classifier
    score = _Estimator.score

    def partial_fit(self, X: Any, y: Any, t: Any = None, *, classes: Any = None) -> Self:
        """Learn rows that follow those seen so far. `classes` may announce some yet to come."""
        if classes is None and _are_classes(t, y):
            raise InputError(
                "t, the third argument of partial_fit, must hold one time for each row; to "
                "announce the classes, name them: classes="
            )
        self._learn(X, y, t, classes)
        return self

    def predict(self, X: Any, t: Any = None) -> Any:
        """Predict each row on its own, at its time if that is given. It changes nothing."""
        likeliest = self.predict_proba(X, t).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any, t: Any = None) -> Floats:
        """Like `predict`, with a column for each of `classes_`."""
        given = self._each("predict_proba", X, t)
        probabilities = np.zeros((len(given), len(self.classes_)))
        probabilities[:, np.searchsorted(self.classes_, self.model_.classes)] = given
        return probabilities

    def partial_fit_predict(self, X: Any, y: Any = None, t: Any = None) -> Any:
        """Like `partial_fit`, but return what was predicted for each row before its label.

        Rows before the first label get the first of `classes_`, or None if there is none yet.
        """
        predictions = self._learn(X, y, t, None)
        if not len(self.classes_):
            return predictions
        predictions[~_labelled(predictions)] = self.classes_[0]
        return predictions.astype(self.classes_.dtype)

    def _learn(self, X: Any, y: Any, t: Any, announced: Any) -> Any:
        y = None if y is None else self._labels(y)
        given = [getattr(self, "classes_", None), announced, y if y is None else y[_labelled(y)]]
        some = [_plain(each) for each in given if each is not None and len(each)]
        for each in some:
            check_classification_targets(each)
        classes = unique_labels(*some) if some else np.zeros(0)
        predictions = self._run(X, y, t)
        self.classes_ = classes
        return predictions

    def _labels(self, y: Any) -> Any:
        if isinstance(y, list | tuple) and any(isinstance(label, str) for label in y):
            y = np.array(y, object)  # or NumPy would spell NaN as a class
        y = column_or_1d(np.asarray(_unmasked(y)), warn=True)
        if y.dtype.kind == "f":
            assert_all_finite(y, allow_nan=True, input_name="y")
        return y


def _unmasked(values: Any) -> Any:
    """With None for what is masked, as scikit-learn would take the data under the mask."""
    masked = isinstance(values, np.ma.MaskedArray)
    return np.array(values.tolist(), object) if masked else values


def _are_classes(t: Any, y: Any) -> bool:
    """Whether what was given for the rows' times cannot be those, and may be the classes."""
    if t is None or y is None or not hasattr(t, "__len__") or not hasattr(y, "__len__"):
        return False
    return len(t) != len(y) or any(isinstance(time, str) for time in t)


def _labelled(y: NDArray[Any], every: bool = False) -> Any:
    """Which rows have a label: for any target, or for every one."""
    present = ~np.vectorize(is_missing, otypes=[bool])(y) if y.dtype == object else y == y
    return present if y.ndim == 1 else present.all(axis=1) if every else present.any(axis=1)


def _plain(labels: Any) -> NDArray[Any]:
    """Numbers that were objects only for the sake of a None among them."""
    array = np.asarray(labels)
    textual = array.dtype != object or any(isinstance(label, str) for label in array)
    return array if textual else np.array(array.tolist())


def _is_series(X: Floats) -> bool:
    """Whether most inputs have a correlation above ½ with their value in the row before."""
    if len(X) < 2:
        return False
    values = np.ma.masked_invalid(X)
    ratios = ((values[1:] - values[:-1]) ** 2).mean(axis=0) / values.var(axis=0)
    return bool(2 * np.sum(ratios.compressed() < 1) >= ratios.count() > 0)
