import re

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
    names = {f"figure-{n}" for n in range(1, 10)}
    assert {file.stem for file in out.glob("*.png")} == names | {"drift"}
    assert html.count("data:image/png") == 10
    assert "used Table I to infer them" in html
    assert "changes the experiment" not in html


def test_each_figure_follows_what_the_paper_says_of_it(run):
    html = (run[1] / "index.html").read_text("utf-8")
    pairs = re.findall(r"<p>In the paper&#39;s Fig. (\d), .*</p>\n<figure id=.figure-(\d)", html)
    assert pairs == [(n, n) for n in "123456789"]
    assert len(re.findall("<figcaption>.*The weights settle by", html)) == 2


def test_the_drift_is_the_ramps_and_the_solvers_and_nothing_else(run):
    drift = pd.read_csv(run[1] / "drift.csv", index_col="Run")["Mean"]
    assert drift["tolerance 1e-11"] == pytest.approx(4.82e-6 * 2000, rel=0.01)
    assert drift["tolerance 1e-11, consistent start"] < 1e-4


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
