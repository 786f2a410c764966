"""What a run keeps in a model's file is part of the file format."""

import pytest

import leastaction as la
from leastaction.archive import schema
from leastaction.models.handle import Handle
from leastaction.tables.bookmark import Bookmark, FileStart
from leastaction.tables.labels.lab import Extent

KEYS = {
    "reading": """targets time inputs ignore by task classes categorical calendar label_time
        sample_time delay time_format timezone na decimal separator encoding sheet sort
        skip_bad_rows settled numeric categories valid_when weight sample_window status
        long labels_long quality good every names table query units held zoned_after
        repeats disregard repeated results added derive totals labels_query hindsight""",
    "bookmark": "time stamp ties keys position files clock unfinished",
    "lab": "first second last since",
}


def test_the_saved_keys_are_fixed(rows, lab):
    la.learn(rows, target="y", labels=lab, model="m.npz")
    memo = Handle(la.load("m.npz")).source
    assert memo.pop("rows") == 400
    health = memo.pop("health")
    assert list(health) == ["trace", "statuses", "labels", "row_came", "label_came"]
    assert list(health["trace"]) == ["targets", "classes", "table", "flags"]
    assert {name: set(part) for name, part in memo.items()} == {
        name: set(keys.split()) for name, keys in KEYS.items()
    }


def test_no_field_is_left_out_of_the_schema():
    assert (tuple(schema.BOOKMARK), tuple(schema.LAB)) == (Bookmark._fields, Extent._fields)
    assert FileStart._fields == ("rows", "digest", "head")


def test_a_memo_from_before_the_later_keys_opens(plant):
    model = la.learn(plant[:200], target="y", law="gradient").model
    for name in ("valid_when" + KEYS["reading"].split("valid_when")[1]).split():
        del Handle(model).source["reading"][name]
    model.save("m.npz")
    assert la.learn(plant, model="m.npz").summary["seen"] == 200


@pytest.mark.parametrize(
    "odd", [{"unheard_of": 1}, {"targets": "y"}, {"calendar": "no"}, {"units": []}, {"delay": "x"}]
)
def test_a_memo_that_is_not_understood_is_refused(plant, odd):
    model = la.learn(plant, target="y", model="m.npz").model
    Handle(model).source["reading"] |= odd
    model.save("m.npz")
    with pytest.raises(ValueError, match="damaged"):
        la.learn(plant, model="m.npz")
