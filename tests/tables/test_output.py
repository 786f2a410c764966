"""An output appears whole or not at all, and never replaces an input."""

import os
from pathlib import Path

import pytest

from leastaction.errors import InputError
from leastaction.tables.output.files import check_apart, output_file


@pytest.fixture
def earlier(tmp_path):
    path = tmp_path / "earlier.csv"
    path.write_text("earlier")
    return path


def write(path, failure=None):
    with output_file(path, "--out") as text:
        text.write("new")
        if failure:
            raise failure


def test_success_replaces_the_file_behind_a_link_and_keeps_its_mode(earlier, tmp_path):
    earlier.chmod(0o600)
    (tmp_path / "link").symlink_to(earlier)
    write(tmp_path / "link")
    assert earlier.read_text() == "new"
    assert earlier.stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["earlier.csv", "link"]


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_failure_leaves_the_earlier_file_and_no_litter(earlier, tmp_path, failure):
    with pytest.raises(failure):
        write(earlier, failure=failure)
    assert earlier.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [earlier]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_refused_under_any_name(earlier, tmp_path, link):
    link(earlier, tmp_path / "alias")
    with pytest.raises(InputError, match="--out would overwrite the input"):
        check_apart({"--out": tmp_path / "alias"}, {"the input": earlier})


@pytest.mark.parametrize(
    ("name", "message"),
    [(".", "regular file"), ("-", "regular file"), ("absent/out.csv", "cannot write here")],
)
def test_places_that_cannot_take_a_file(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        write(Path(name))
