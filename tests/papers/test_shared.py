import numpy as np
import pytest
from typer.testing import CliRunner

from leastaction.cli.app import app
from leastaction.errors import InputError
from leastaction.papers.output import prepare, write
from leastaction.papers.parallel import spread
from leastaction.report.page import Listing, Page, Picture, Section


def test_jobs_come_back_in_order_with_their_progress():
    seen = []
    squares = spread(lambda n: n * n, range(5), "s", lambda *at: seen.append(at))
    assert squares == [0, 1, 4, 9, 16]
    assert seen == [("s", done, 5) for done in range(6)]


def test_a_failing_job_raises_its_own_error():
    with pytest.raises(ZeroDivisionError):
        spread(lambda n: 1 / n, [1, 0], "s")


def test_the_folder_holds_the_page_its_pictures_and_its_tables_in_full(tmp_path):
    shown = [Listing("a", "", ["η"], [[np.float64(1 / 3)]]), Listing("b", "", ["x"], [["1 ± 2"]])]
    page = Page("T", "", [Section("S", ["text", *shown, Picture("p", "", b"png")])])
    out = tmp_path / "new" / "folder"
    index = write(page, out, [Listing("b", "", ["mean", "sd"], [[1, None]])])
    assert sorted(file.name for file in out.iterdir()) == ["a.csv", "b.csv", "index.html", "p.png"]
    assert (out / "a.csv").read_text("utf-8") == "η\n0.3333333333333333\n"
    assert (out / "b.csv").read_text("utf-8") == "mean,sd\n1,\n"
    assert "1 ± 2" in index.read_text("utf-8")


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="--out needs a folder"):
        prepare(tmp_path / "file")


@pytest.mark.parametrize("words", ["reproduce nand", "reproduce xor --runs 0"])
def test_wrong_usage_exits_with_2(words):
    assert CliRunner().invoke(app, words.split()).exit_code == 2
