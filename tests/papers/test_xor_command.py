import pandas as pd
import pytest
from typer.testing import CliRunner

from leastaction.cli.app import app


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("xor")
    result = CliRunner().invoke(app, ["reproduce", "xor", "--runs", "1", "--out", str(out)])
    assert result.exit_code == 0, result.output
    return result, out


def test_the_command_shows_progress_and_prints_its_page(run):
    result, out = run
    assert result.stdout == f"{out / 'index.html'}\n"
    assert "leastaction: Table II, LSODA, literal: 6 of 6\n" in result.stderr


def test_the_page_holds_all_nine_figures_and_owns_up_to_the_fit(run):
    _, out = run
    html = (out / "index.html").read_text("utf-8")
    assert {file.name for file in out.glob("*.png")} == {f"figure-{n}.png" for n in range(1, 10)}
    assert html.count("data:image/png") == 9
    assert "used Table I to infer them" in html
    assert "changes the experiment" not in html


def test_the_tables_are_numbers_beside_the_papers(run):
    first = pd.read_csv(run[1] / "table-1.csv", index_col="eta")
    assert len(first) == 12
    assert first.loc[2, ["Loss_paper", "Loss_paper_sd"]].tolist() == [1.8, 0.4]
    assert first.loc[3, "Loss"] > 0.9


def test_only_the_literal_form_drifts_as_the_papers_does(run):
    second = pd.read_csv(run[1] / "table-2.csv").groupby("method")
    assert second.size().tolist() == [6, 6, 6]
    assert second["g"].max()["LSODA, stabilised"] < 1e-7
    assert second["g"].min()["LSODA, literal"] > 1e-3
