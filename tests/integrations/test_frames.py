"""Arrow's and Polars' tables give what the same table of pandas gives."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import leastaction as la
from leastaction.sklearn import LeastActionClassifier, LeastActionRegressor

KINDS = {
    "table": lambda frame: pa.concat_tables(
        pa.Table.from_pandas(frame).slice(*part) for part in [(0, 7), (7,)]
    ),
    "batch": pa.RecordBatch.from_pandas,
    "polars": pl.from_pandas,
}


def simulated(rows=30):
    """With a missing value in each kind of column."""
    rng = np.random.default_rng(0)
    a, present = rng.normal(size=rows), np.arange(rows) != 3
    t = pd.Series(pd.date_range("2024-03-31", periods=rows, freq="1h", tz="Europe/Rome"))
    holed = {"y": 2 * a, "count": (a > 0).astype(int), "flag": a > 0.5, "known": t + (t[2] - t[0])}
    holed = pd.DataFrame(holed | {"word": np.where(a > 0, "up", "down")}).convert_dtypes()
    frame = holed.where(pd.Series(present), axis=0).assign(t=t, a=a, unit=["p", "q"] * (rows // 2))
    return frame.assign(kind=frame.word.astype("category"), span=t[2] - t[0], valid=a < 1.2)


def stepped(model, D, X, target):
    return [model.step(D["t"][i], X[i : i + 1], D[target][i]) for i in range(len(X))]


CALLS = {
    "terms": lambda D, X, of: la.Regressor().run(
        D["t"], X, D["y"], D["known"], D["count"], D["span"], D["valid"]
    ),
    "targets": lambda D, X, of: la.Regressor().run(D["t"], X, of("y", "count")),
    "mapping": lambda D, X, of: la.Regressor().run(None, {"a": D["a"], "b": D["flag"]}, D["y"]),
    "steps": lambda D, X, of: stepped(la.Regressor(), D, X, "y"),
    "class steps": lambda D, X, of: stepped(la.Classifier(), D, X, "word"),
    "words": lambda D, X, of: la.Classifier().run(D["t"], X, D["word"]),
    "categories": lambda D, X, of: la.Classifier().run(D["t"], X, of("kind")),
    "codes": lambda D, X, of: la.Classifier().run(D["t"], X, D["count"]),
    "fleet": lambda D, X, of: la.Fleet(la.Classifier()).run(D["unit"], D["t"], X, D["word"]),
    "sharing": lambda D, X, of: la.Fleet(la.Regressor(), share=True).run(
        D["unit"], D["t"], X, D["y"], D["known"], D["count"]
    ),
    "regressor": lambda D, X, of: LeastActionRegressor().fit(X, D["y"], D["t"]).predict(X, D["t"]),
    "classifier": lambda D, X, of: LeastActionClassifier().fit(X, D["word"]).predict(X),
    "learn": lambda D, X, of: la.learn(of("t", "a", "y"), target="y").predictions.prediction.values,
}


@pytest.mark.parametrize("name", CALLS)
def test_the_same_answers(name):
    frame = simulated()

    def answers(convert):
        def of(*names):
            return convert(frame[list(names)])

        return CALLS[name](convert(frame), of("a", "count", "flag"), of)

    expected = answers(lambda frame: frame)
    assert len(set(np.ravel(expected))) > 1
    for convert in KINDS.values():
        np.testing.assert_array_equal(answers(convert), expected)


@pytest.mark.parametrize("convert", KINDS.values(), ids=KINDS)
def test_names_and_zones_are_kept_and_what_is_no_number_is_refused(convert):
    frame, model = simulated(), la.Regressor()
    for name in "t", "word", "kind", "span":
        with pytest.raises(ValueError, match=rf"X\['{name}'\] is .*no number"):
            model.run(None, convert(frame[["a", name]]))
    model.run(convert(frame)["t"], convert(frame[["a", "count"]]), frame.y)
    assert list(model.explain()) == ["a", "count"]
    with pytest.raises(ValueError, match="time zone"):
        model.step(datetime(2025, 1, 1), [1.0, 1.0])
    with pytest.raises(ValueError, match="must be one row"):
        model.predict(convert(frame[["a", "count"]]))


def test_a_lazy_frame_is_to_be_collected():
    with pytest.raises(ValueError, match="collect"):
        la.Regressor().run(None, pl.LazyFrame({"a": [1.0]}))


def test_an_index_with_no_name_is_no_input():
    frame = simulated()[["a", "y"]].sample(frac=1, random_state=0)
    table, t = pa.Table.from_pandas(frame), np.arange(len(frame))
    assert "__index_level_0__" in table.column_names
    answers = (la.learn(x, target="y").predictions for x in (frame, table))
    pd.testing.assert_frame_equal(*(x.reset_index(drop=True) for x in answers))
    both = frame[["a"]], table.drop_columns("y")
    np.testing.assert_array_equal(*(la.Regressor().run(t, X, frame.y) for X in both))


@pytest.mark.parametrize("convert", [pa.Table.from_pylist, pl.DataFrame])
def test_the_fields_of_a_struct_are_columns(convert):
    rows = [{"gas": {"co": x % 3, "probe": {"mv": x % 5}}, "y": x % 4} for x in range(20)]
    found, twin = (la.learn(x, target="y") for x in (convert(rows), pd.json_normalize(rows)))
    pd.testing.assert_frame_equal(found.predictions, twin.predictions)
