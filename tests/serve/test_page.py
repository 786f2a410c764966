"""The live page in Chromium, on a service that was started as the README says."""

import re
import shutil
import signal
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from typer.testing import CliRunner

from benchmarks.service.served import COMMAND, Served
from leastaction.cli.app import app

ROOT = Path(__file__).parents[2]
CHROMIUM = shutil.which("chromium")
QUIET = "gpu", "quic", "background-networking", "component-update", "sync"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error and ask no other address for anything."""
    faults, pages = [], []

    def visit(url, width, height, **options):
        page = browser.new_page(viewport={"width": width, "height": height}, **options)
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda x: "Content Security" in x.text and faults.append(x.text))
        page.on("request", lambda x: x.url.startswith(url) or faults.append(x.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        pages.append(page)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults


def example(name, *arguments):
    line = [sys.executable, ROOT / "examples" / name, "sensor.csv", *arguments]
    return subprocess.run(line, check=True, capture_output=True, text=True).stdout


def save(page, result, said):
    page.get_by_label("Result", exact=True).fill(result)
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#said")).to_contain_text(said)


def test_the_page_shows_a_failed_sensor_takes_results_and_misses_the_service(visit):
    example("simulate_sensor.py", "--rows", "500")
    readme = (ROOT / "README.md").read_text("utf-8")
    ((learn, serve),) = re.findall(r"\nleastaction (learn .*)\nleastaction serve (.*)", readme)
    assert CliRunner().invoke(app, learn.split()).exit_code == 0
    with Served([*COMMAND, *serve.split()], Path("log")) as served:
        url = f"http://127.0.0.1:{served.port}"
        said = example("feed_service.py", "--url", url, "--rows", "200", "--pause", "0")
        assert "frozen stuck: signal" in said
        page = visit(url, 1280, 900)
        expect(page.locator("#meaning")).to_have_text("An input that matters is stuck.")
        expect(page.locator("#reason")).to_have_text("stuck: signal")
        expect(page.locator("#value")).to_have_text(re.compile(r"^\d\.\d+$"))
        expect(page.locator("#gains tr").nth(1)).to_contain_text("signal")
        for part in "band", "line", "dot", "flag":
            assert page.locator(f"#chart .{part}").count()
        page.screenshot(path="desktop.png", full_page=True)
        young = {"prediction": [0, 50, 52], "lower": [None, 49, 51], "upper": [None, 51, 53]}
        assert page.evaluate("(target) => valueRange({}, target, [])", young)[0] > 48
        phone = visit(url, 375, 700, is_mobile=True)
        lines = """(cell) => {
            const range = document.createRange();
            range.selectNodeContents(cell);
            return range.getClientRects().length;
        }"""
        assert phone.get_by_role("cell", name="temperature").evaluate(lines) == 1
        assert phone.locator("#gains .scroll").evaluate("(x) => x.scrollWidth <= x.clientWidth")
        phone.close()

        def labels():
            return httpx.get(f"{url}/view", trust_env=False).json()["targets"][0]["labels"]

        before, latest = labels(), page.locator("#results tr").nth(1)
        save(page, "1,500", "with a point")
        save(page, "2.25", "Saved, and learned.")
        expect(latest).to_contain_text("2.25")
        latest.get_by_role("button").click()
        save(page, "2.75", "in place of the earlier")
        assert [value for _, value in labels()[-2:]] == [before[-1][1], 2.75]
        expect(latest).to_contain_text("2.75")
        latest.get_by_role("button").click()
        page.get_by_role("button", name="Retract").click()
        expect(page.locator("#said")).to_contain_text("Retracted.")
        assert labels()[-1] == before[-1]
        last = httpx.get(f"{url}/health", trust_env=False).json()["last_row"]["time"]
        ahead = datetime.fromisoformat(last) + timedelta(days=2)
        page.get_by_label("Sample time").fill(f"{ahead:%Y-%m-%dT%H:%M}")
        save(page, "2.5", "It waits for the rows")
        expect(latest).to_contain_text("waiting")
        expect(page.locator("#health")).to_contain_text("Results waiting")
        page.get_by_label("Sample time").fill("2001-01-01T00:00")
        save(page, "2", "Not taken: '2001-01-01T00:00' is before the model's first row")

        for offline in True, False:
            page.context.set_offline(offline)
            page.get_by_label("Rows shown").select_option(index=int(offline))  # it asks at once
            expect(page.get_by_role("alert")).to_be_visible(visible=offline)
        served.stop(signal.SIGKILL)
        expect(page.get_by_role("alert")).to_contain_text("No contact with the service")
        expect(page).to_have_title("sensor.npz: no contact")
        page.screenshot(path="lost.png")


def test_a_phone_shows_a_fleet_behind_its_token_with_names_as_text(visit, rows):
    odd = "<img src=x onerror=alert(1)>" + "W" * 40
    target, column = "<b>y</b>", "<script>a</script>"
    Path("token").write_text("hunter2\n")
    options = "--model", "m.npz", "--target", target, "--by", "unit", "--token-file", "token"
    fleet = [
        {"time": 1714550400 + 60 * t, "unit": unit, column: a, target: 3 * a}
        for t, a in enumerate(row["a"] for row in rows)
        for unit in ["fine", odd][: 1 + (t > 140)]
    ]
    with Served([*COMMAND, *options], Path("log")) as served:
        url, token = f"http://localhost:{served.port}", {"Authorization": "Bearer hunter2"}
        httpx.post(f"{url}/rows", json=fleet, headers=token, trust_env=False).raise_for_status()
        page = visit(url, 375, 700, is_mobile=True, timezone_id="Asia/Kolkata")
        for given in "hunter3", "hunter2":
            page.get_by_label("token").fill(given)
            page.get_by_role("button", name="Open").click()
            if given == "hunter3":
                expect(page.locator("#door-said")).to_have_text("That token is wrong.")
        expect(page.locator("#devices button")).to_have_text([odd, "fine"])
        expect(page.locator("#subject")).to_have_text(f"{target} of {odd}")
        expect(page.locator("#gains")).to_contain_text(column)
        assert page.locator("main img, main b, main script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.screenshot(path="phone.png", full_page=True)
        page.get_by_role("button", name="fine").click()
        expect(page.locator("#subject")).to_have_text(f"{target} of fine")
        page.get_by_label("Sample time").fill("2024-05-01T15:00")  # that of row 90, in India
        save(page, "0.5", "in place of the earlier")
        view = httpx.get(f"{url}/view?device=fine", headers=token, trust_env=False).json()
        assert view["targets"][0]["labels"][90] == [1714550400 + 60 * 90, 0.5]
    assert "hunter" not in Path("log").read_text()


@pytest.mark.parametrize(("unit", "window"), [(1, 9.5), (1000, "9.5s")])
def test_editing_a_composite_keeps_its_weight_and_its_window(visit, rows, unit, window):
    form = "number" if unit == 1 else "ms"
    timed = [row | {"time": unit * (1714550400 + row["time"])} for row in rows[:30]]
    label = {"time": timed[-2]["time"], "y": 50, "weight": 0.5, "window": 9.5 * unit}
    line = [*COMMAND, "--model", "m.npz", "--target", "y", "--time-format", form]
    with Served(line, Path("log")) as served:
        url = f"http://127.0.0.1:{served.port}"
        for path, body in ("rows", timed), ("labels", label):
            httpx.post(f"{url}/{path}", json=body, trust_env=False).raise_for_status()
        page = visit(url, 1280, 900)
        page.locator("#results tr").nth(1).get_by_role("button").click()
        save(page, "51", "in place of the earlier")
        latest = httpx.get(f"{url}/view", trust_env=False).json()["targets"][0]["latest"][0]
        assert (latest["value"], latest["terms"]) == (51, {"weight": 0.5, "window": window})


def test_a_new_class_is_added_only_after_a_question(visit, rows):
    classed = [row | {"y": "high" if row["a"] > 0 else "low"} for row in rows[:30]]
    with Served([*COMMAND, "--model", "m.npz", "--target", "y"], Path("log")) as served:
        url, asked = f"http://127.0.0.1:{served.port}", []
        httpx.post(f"{url}/rows", json=classed, trust_env=False).raise_for_status()
        page = visit(url, 1280, 900)
        page.on("dialog", lambda dialog: asked.append(dialog.message))
        for result in "high", "hihg":
            page.get_by_label("Result", exact=True).fill(result)
            page.get_by_role("button", name="Save").click()
            expect(page.get_by_label("Result", exact=True)).to_have_value("")
        assert asked == ['The model has no class "hihg". Add it for good?']
