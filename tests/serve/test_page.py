"""The live page in real browsers, whose clocks are in another zone than the service's."""

import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright
from serve.firefox import ENTER, firefox
from typer.testing import CliRunner

import leastaction as la
from benchmarks.service.served import COMMAND, Served
from leastaction.cli.app import app
from leastaction.serve.history import queries

ROOT = Path(__file__).parents[2]
CHROMIUM, FIREFOX = shutil.which("chromium"), shutil.which("firefox-esr") or shutil.which("firefox")
QUIET = "gpu", "quic", "background-networking", "component-update", "sync"
INDIA, MOVED = "Asia/Kolkata", "2024-05-01T08:27:00"
PHONE = {"viewport": {"width": 375, "height": 700}, "is_mobile": True}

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

    def visit(url, **options):
        page = browser.new_page(timezone_id=INDIA, **options)
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda x: "Content Security" in x.text and faults.append(x.text))
        own = url.partition("#")[0]
        page.on("request", lambda x: x.url.startswith((own, "data:")) or faults.append(x.url))
        page.goto(url)
        pages.append(page)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def site(serving):
    """A client of a service on a port, under a path as in a plant, that has had this table."""
    with ExitStack() as stack:

        def site(table, **options):
            inner = stack.enter_context(serving(**options)).app

            async def under(scope, receive, send):
                assert scope["path"].startswith("/dryer/")
                await inner(scope | {"path": scope["path"].removeprefix("/dryer")}, receive, send)

            port = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = uvicorn.Server(
                uvicorn.Config(under, lifespan="off", log_config=None, ws="none")
            )
            thread = threading.Thread(target=server.run, args=[[port]])
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            url = f"http://127.0.0.1:{port.getsockname()[1]}/dryer/"
            token = {"Authorization": f"Bearer {options.get('token')}"}
            client = httpx.Client(base_url=url, headers=token, trust_env=False, timeout=400)
            stack.enter_context(client).url = url
            send(client, table)
            return client

        yield site


def send(client, table):
    client.post("rows", content=table.to_json(orient="records")).raise_for_status()


def plant(count=200, end="2024-05-01 12:00:17", form="%FT%TZ", step="min"):
    """A simulated row a minute, with results on one in five."""
    rng = np.random.default_rng(0)
    times = pd.date_range(end=end, periods=count, freq=step).strftime(form)
    table = pd.DataFrame({"time": times, "feed": np.sin(np.arange(count) / 7)})
    table["air"] = rng.normal(size=count)
    table["y"] = (3 + table.feed + rng.normal(0, 0.1, count)).round(2)
    table["purity"] = (99.95 + table.air / 1000 + rng.normal(0, 3e-4, count)).round(4)
    table.loc[table.index % 5 > 0, ["y", "purity"]] = np.nan
    return table


def standing(client, **query):
    found = client.get("labels", params=query).json()
    return {(x["time"], x["target"]): x["value"] for x in found if x["value"] is not None}


def press(page, name):
    page.get_by_role("button", name=name).click()


def save(page, result, *answers, when=None, said="Saved"):
    """Each answer is some words of a question, and the button that is pressed for it."""
    if when:
        page.get_by_label("Sample time").fill(when)
    if result:
        page.get_by_label("Result", exact=True).fill(result)
    press(page, "Save for")
    for words, answer in answers:
        expect(page.get_by_role("dialog")).to_contain_text(words)
        press(page, answer)
    expect(page.locator("#said")).to_contain_text(said)


def edit(page, text):
    page.locator("#results tr", has_text=text).get_by_role("button").click()


def test_an_operator_reads_the_present_the_past_and_the_forecast(site, visit):
    now = pd.Timestamp.now("UTC").floor("min")
    table = plant(400, now).drop(range(300, 340))
    table.loc[250, "feed"] = 40
    options = {"target": ["y", "purity"], "spec": "y=,1", "ahead": "20min"}
    client = site(table[:40], timezone="America/Lima", **options)
    page = visit(client.url)
    expect(page.locator(".tile").first).to_contain_text("old untrained This is not the present")
    send(client, table[40:])
    page.reload()
    wall = f"{now.tz_convert('America/Lima'):%F %R}"
    expect(page.locator("#when")).to_contain_text(f"Row of {wall} America/Lima time")
    (last,) = client.get("answers", params={"start": table.time.iloc[-1]}).json()
    shown = [f"{last[f'purity_{x}']:.5f}" for x in ("prediction", "lower", "upper")]
    expect(page.locator(".tile").last).to_contain_text("{} {} to {}".format(*shown))
    expect(page.locator(".tile .ok")).to_have_count(2)
    expect(page.locator(".tile .bad")).to_contain_text(
        "at most 1. Chance of being outside it: over"
    )
    expect(page.locator("#forecast .value")).to_have_text(re.compile(rf"^{last['y_ahead']:.1f}$"))
    parts = client.get("contributions", params={"since": str(now - pd.Timedelta("1h"))})
    expect(page.locator("#why tr").first).to_have_text(f"feed{parts.json()['y']['feed']:+.2f}")

    def point(row):
        """At that row's time. Returns whether the chart is shaded amber there."""
        t, area = now.timestamp() - 60 * (399 - row), page.locator(".u-over")
        x = page.evaluate("(t) => chart.plot.valToPos(t, 'x')", t)
        area.hover(position={"x": x, "y": 50})
        look = """(x) => {
            const { ctx, bbox } = chart.plot;
            return [...ctx.getImageData(bbox.left + x + 1, bbox.top, 2, bbox.height).data];
        }"""
        red, _, blue, _ = np.reshape(page.evaluate(look, x), (-1, 4)).T
        return np.mean(red > blue + 100) > 0.05

    assert not point(320)
    expect(page.locator("#readout")).to_have_text("No rows at this time.")
    assert page.evaluate("chart.plot.data[1].filter((y) => y === null).length") == 1
    assert point(250)
    point(100)
    expect(page.locator("#readout")).to_contain_text(re.compile(rf"ok. Lab .*: {table.y[100]}\.$"))
    page.mouse.down()
    point(130)
    page.mouse.up()
    expect(page.get_by_label("Time shown")).to_have_value("range")
    assert page.evaluate("chart.shown[1] - chart.shown[0]") == pytest.approx(1800, abs=100)
    page.get_by_label("From", exact=True).fill("2020-01-01T00:00")
    page.get_by_label("To", exact=True).fill("2020-02-01T00:00")
    press(page, "Show")
    expect(page.locator("#readout")).to_have_text("There are no rows in this stretch.")
    page.get_by_label("To", exact=True).fill(f"{now.year + 1}-02-01T00:00")
    press(page, "Show")
    expect(page.locator("#readout")).to_contain_text("Point at the chart")
    peak = max(x["y_prediction"] for x in client.get("answers").json())
    assert page.evaluate("Math.max(...chart.plot.data[1])") == peak
    page.get_by_label("Time shown").select_option("all")
    page.get_by_role("link", name="purity").click()
    expect(page.locator("#subject")).to_have_text("purity")
    expect(page.locator("#why tr").first).to_contain_text("air")
    assert page.evaluate("chart.data.labels.length") == table.purity.count()
    page.context.set_offline(True)
    page.get_by_role("link", name="y", exact=True).click()  # it asks at once
    expect(page.get_by_role("alert")).to_contain_text("No contact with the service")
    expect(page.locator(".tile .ok")).to_have_count(0)


def test_a_chemist_enters_corrects_moves_finds_and_withdraws(site, visit):
    table = plant()
    client = site(table, target=["y", "purity"])
    page, before = visit(client.url), standing(client)
    page.get_by_label("Your name").fill("Ann")
    save(page, "3", said="Give the sample's date and time")
    save(page, "1,500", when="2024-05-01T17:28", said="with a point")
    page.get_by_label("Result", exact=True).fill("99.95")
    page.get_by_label("Target").select_option("purity")
    page.reload()
    expect(page.get_by_label("Sample time")).to_have_value("2024-05-01T17:28")
    expect(page.locator("#time-title")).to_contain_text(re.compile("Asia/(Kolkata|Calcutta) time"))
    save(page, None, said="Saved 99.95 for purity, sampled at 2024-05-01 17:28 Asia/")
    save(page, "99.951", ("already a result of 99.95 from Ann", "Cancel"), said="Nothing was")
    assert standing(client) == before | {("2024-05-01T11:58:00Z", "purity"): 99.95}
    edit(page, "17:28")
    expect(page.locator("#edits")).to_contain_text("99.95 was entered by Ann")
    save(page, None, ("Move the result", "Move it"), when="2024-05-01T17:27", said="is withdrawn")
    before["2024-05-01T11:57:00Z", "purity"] = 99.95
    assert standing(client) == before

    page.get_by_label("Target").select_option("y")
    replace = f"already a result of {table.y[195]} for y, sampled at 2024-05-01 17:26:17", "Replace"
    save(page, "3.4", replace, when="2024-05-01T17:26", said=f"in place of {table.y[195]}")
    before[table.time[195], "y"] = 3.4
    save(page, "3", when="2999-01-01T00:00", said="2999-01-01 00:00 is in the future")
    save(page, "3", when="2001-01-01T00:00", said="no plant readings as early as 2001-01-01 00:00")
    save(page, "340", ("far from", "Cancel"), when="2024-05-01T17:18", said="Nothing was")
    assert standing(client) == before
    save(page, None, ("340 is far from that time's estimate", "Yes"), said="next to no weight")
    expect(page.locator("#results")).to_contain_text("340, doubted")
    save(page, "3", ("no plant readings", "Yes"), when="2024-05-03T08:00", said="It waits")
    before |= {("2024-05-01T11:48:00Z", "y"): 340, ("2024-05-03T02:30:00Z", "y"): 3}

    page.get_by_label("Find results").fill("2024-05-01T15:01")
    page.get_by_role("button", name="Find", exact=True).click()
    expect(page.locator("#results tr").nth(1)).to_contain_text("15:01:17")
    press(page, "Older")
    edit(page, "14:16:17")
    press(page, "Withdraw")
    press(page, "Withdraw it")
    expect(page.locator("#said")).to_contain_text(f"Withdrew the result of {table.y[5]} for y")
    expect(page.locator("#results tr", has_text="14:16:17")).to_contain_text("withdrawn")
    del before[table.time[5], "y"]
    assert standing(client) == before


def test_a_fleet_is_searched_on_a_phone_and_the_form_keeps_its_device(site, visit):
    odd = "<img src=x onerror=alert(1)>&#" + "W" * 40
    target, column = "<b>y</b>", "<script>a</script>"
    table = plant().drop(columns="purity").rename(columns={"y": target, "feed": column})
    others = [table[-1:].assign(unit=name) for name in (odd, *(f"pump {k}" for k in range(210)))]
    table = pd.concat([table.assign(unit="fine"), *others])
    client = site(table, target=target, by="unit", share=True, token="hunter2")
    page = visit(f"{client.url}#device=pump+999", **PHONE)
    for given in "hunter3", "hunter2":
        page.get_by_label("token").fill(given)
        press(page, "Open")
        if given == "hunter3":
            expect(page.locator("#door-said")).to_have_text("That token is wrong.")
    expect(page.locator("#absent")).to_have_text('There is no device "pump 999".')
    expect(page.locator("#lab")).to_be_hidden()
    press(page, "Show more")
    expect(page.locator("#devices a")).to_have_count(212)
    page.get_by_label("Find a device").fill("<IMG")
    page.locator("#devices a").click()
    page.reload()
    expect(page.locator("#subject")).to_have_text(f"{target} of {odd}")
    expect(page.locator(".tile .ok")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.get_by_label("Result", exact=True).fill("3.1")
    press(page, "Latest row")

    held = []
    page.route("**/view?device=fine", lambda route, _: held.append(route), times=1)
    page.get_by_label("Find a device").fill("fine")
    page.get_by_label("Find a device").press("Enter")
    expect(page.locator("#lab")).to_be_hidden()
    page.get_by_label("Find a device").fill("pump 209")
    page.locator("#devices a").click()
    expect(page.locator("#form-title")).to_contain_text("of pump 209")
    with page.expect_response("**/view?device=fine"):
        held[0].continue_()  # the slow reply is not the one that counts
    page.get_by_label("Sample time").fill("2024-05-01T17:31")
    save(page, None, (f"You typed 3.1 while {target} of {odd} was open", "Yes"))
    (saved,) = client.get("labels", params={"start": "2024-05-01T12:00:00Z"}).json()
    assert (saved["device"], saved["value"]) == ("pump 209", 3.1)
    page.goto(f"{client.url}#device=fine&target=z")
    expect(page.locator("#absent")).to_contain_text('There is no target "z"')
    page.goto(f"{client.url}#device=fine")
    expect(page.locator("#gains")).to_contain_text(column)
    assert page.locator("main img, main b, main script").count() == 0
    assert page.locator("#gains .scroll").evaluate("(x) => x.scrollWidth <= x.clientWidth")


@pytest.mark.parametrize(
    ("times", "form", "typed", "kept", "name"),
    [
        (lambda k: 10 * k, "number", "275.5", 275.5, "own units"),
        (lambda k: 1714550400_000 + 60_000 * k, "ms", "2024-05-01T13:57", f"{MOVED}Z", "Asia/"),
        (lambda k: f"01/05/2024 08:{k:02}", "dmy", "2024-05-01T08:27", MOVED, "plant time"),
        (lambda k: f"08:{k:02}:00", "clock", "8:27", 30420, "plant time"),
    ],
)
def test_a_composite_is_moved_with_its_terms_on_any_clock(
    site, visit, times, form, typed, kept, name
):
    table = plant(30).assign(time=list(map(times, range(30)))).drop(columns="purity")
    client = site(table, target="y", time_format=form, sensor="dryer")
    window = 95 if form == "number" else "95s"
    client.post("labels", json={"time": times(28), "y": 2.25, "weight": 0.5, "window": window})
    page = visit(client.url)
    expect(page.locator("#time-title")).to_contain_text(name)
    expect(page.locator("header")).to_have_text(re.compile("dryer.*All sensors", re.DOTALL))
    expect(page.locator("#save")).to_have_text("Save for y of dryer")
    edit(page, "2.25")
    save(page, "2.3", ("Move the result", "Move it"), when=typed, said="is withdrawn")
    *_, new, old = client.get("labels").json()
    assert [new[x] for x in ("time", "value", "weight", "window")] == [kept, 2.3, 0.5, 95]
    assert old["value"] is None


@pytest.mark.slow
def test_a_class_is_filed_in_the_hour_that_comes_twice(site, visit):
    table = plant(200, "2024-10-27 02:30").drop(columns="purity")
    table["y"] = table.y.map(lambda y: "high" if y > 3 else "low", na_action="ignore")
    client = site(table, target="y", timezone="Europe/Rome")
    page, before = visit(client.url), standing(client)
    expect(page.locator("#forecast .value")).to_have_text(re.compile("^(high|low)$"))
    expect(page.locator(".tile .value")).to_have_text(re.compile("^(high|low)$"))
    save(page, "low", when="2024-03-31T02:30", said="as the clocks went forward")
    save(page, "low", ("came twice", "Before"), when="2024-10-27T02:32", said="(first pass)")
    save(page, "hihg", ("came twice", "After"), ('no class "hihg"', "Add it"), said="(second pass)")
    new = {("2024-10-27T00:32:00Z", "y"): "low", ("2024-10-27T01:32:00Z", "y"): "hihg"}
    assert standing(client) == before | new


@pytest.mark.slow
def test_a_result_from_a_stop_is_said_to_be_so_and_can_be_moved(site, visit):
    table = plant(60).drop(columns="purity").assign(on=[1] * 50 + [0] * 5 + [1] * 5)
    client = site(table, target="y", valid_when="on > 0")
    page, before = visit(client.url), standing(client)
    save(page, "3.8", when="2024-05-01T17:24", said="not learned, as the plant was stopped")
    edit(page, "3.8, plant stopped")
    save(page, None, ("Move", "Move it"), when="2024-05-01T17:29", said="is withdrawn")
    assert standing(client) == before | {("2024-05-01T11:59:00Z", "y"): 3.8}
    send(client, table[-1:].assign(time="2024-05-01T12:01:17Z", on=0))
    page.reload()
    expect(page.locator("#why")).to_have_text("There is no estimate at present.")


@pytest.mark.slow
def test_a_result_from_before_the_history_is_not_overwritten_unasked(site, visit):
    table = plant(1100, "2024-05-01 12:00").drop(columns="purity")
    la.learn(table[:-1], target="y", model="m.npz")
    page = visit(site(table[-1:]).url)
    question = f"already a result of {table.y[20]}", "Cancel"
    save(page, "3", question, when="2024-04-30T23:31", said="Nothing was changed")


def test_a_chart_with_too_many_results_keeps_the_extremes(site, monkeypatch):
    client = site(table := plant(), target=["y", "purity"])
    monkeypatch.setattr(queries, "_POINTS", 10)
    values = [x["value"] for x in client.get("chart?buckets=4").json()["labels"]]
    assert (min(values), max(values), len(values) <= 10) == (table.y.min(), table.y.max(), True)


def test_a_value_is_old_once_rows_with_plain_times_stop(site, monkeypatch):
    client = site(plant(9).assign(time=range(9)), target=["y", "purity"])
    assert not client.get("view").json()["old"]
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 100)
    assert client.get("view").json()["old"]


@pytest.mark.slow
@pytest.mark.skipif(FIREFOX is None, reason="Firefox is not installed")
def test_the_form_in_firefox(site):
    client = site(plant(), target=["y", "purity"])
    before = standing(client)
    with firefox(FIREFOX, INDIA) as page:
        page.do("Navigate", url=client.url)
        page.wait_for("#results", "Edit")
        page.type("#time", "050120240528P")
        page.type("#result", "99.95")
        page.click("#target option:last-child")
        page.do("Refresh")
        page.wait_for("#form-title", "purity")
        page.type("#result", ENTER)
        page.wait_for("#said", "Saved 99.95 for purity, sampled at 2024-05-01 17:28 Asia/")
        assert standing(client) == before | {("2024-05-01T11:58:00Z", "purity"): 99.95}
        page.type("#result", f"99.951{ENTER}")
        page.wait_for("#asked", "already a result of 99.95")
        page.type("#choices :focus", ENTER)
        page.wait_for("#said", "Nothing was changed")
        page.wait_for("#results", "17:28")
        page.click("#results button")
        page.type("#time", "050120240527")
        page.click("#save")
        page.wait_for("#asked", "Move the result")
        page.click("#choices button")
        page.wait_for("#said", "is withdrawn")
        assert standing(client) == before | {("2024-05-01T11:57:00Z", "purity"): 99.95}


@pytest.mark.slow
def test_the_manuals_service_shows_a_stuck_sensor_and_is_missed_when_it_dies(visit):
    def example(name, *arguments):
        line = [sys.executable, ROOT / "examples" / name, "sensor.csv", *arguments]
        return subprocess.run(line, check=True, capture_output=True, text=True).stdout

    example("simulate_sensor.py", "--rows", "500")
    manual = (ROOT / "docs/serve.md").read_text("utf-8")
    learn, serve = re.findall(r"\nleastaction (learn .*)\nleastaction serve (.*)", manual)[0]
    assert CliRunner().invoke(app, learn.split()).exit_code == 0
    with Served([*COMMAND, *serve.split()], Path("log")) as served:
        url = f"http://127.0.0.1:{served.port}"
        said = example("feed_service.py", "--url", url, "--rows", "200", "--pause", "0")
        assert "frozen stuck: signal" in said
        page = visit(url, **PHONE)
        expect(page.locator(".tile")).to_contain_text("matters is stuck (stuck: signal).")
        expect(page.locator("#gains tr").nth(1)).to_contain_text("signal")
        cell = page.locator("#gains").get_by_role("cell", name="temperature")
        lines = """(cell) => {
            const range = document.createRange();
            range.selectNodeContents(cell);
            return range.getClientRects().length;
        }"""
        assert cell.evaluate(lines) == 1
        served.stop(signal.SIGKILL)
        expect(page.get_by_role("alert")).to_contain_text("No contact with the service")
        expect(page).to_have_title("sensor.npz: no contact")


@pytest.mark.slow
def test_the_report_prints_whole_at_a_legible_size(visit):
    table = plant(400).assign(**{"a target with a long name": lambda x: 2 * x.y})
    la.learn(table, target=list(table.columns[3:]), report="r.html")
    page = visit(Path("r.html").resolve().as_uri(), viewport={"width": 680, "height": 1000})  # A4
    page.emulate_media(media="print")
    cells = page.locator("td, figcaption, img, p")
    assert (
        cells.evaluate_all("(x) => Math.max(...x.map((y) => y.getBoundingClientRect().right))")
        <= 680
    )
    sizes = "(x) => Math.min(...x.map((y) => parseFloat(getComputedStyle(y).fontSize)))"
    assert cells.evaluate_all(sizes) >= 12
    expect(page.locator("#worst-1 tbody")).not_to_contain_text("untrained")
