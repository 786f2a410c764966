"""A run that is stopped, killed or out of room leaves a whole model, from which it goes on."""

import math
import os
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import leastaction as la
from leastaction.runs import pace
from leastaction.runs.sinks.census import Census
from leastaction.tables.output.predictions import PredictionsWriter

resource = pytest.importorskip("resource")

OPTIONS = "--target y --delay 3 --model m.npz"


@pytest.fixture
def goes_on(learn, table, same_models):
    """Checks that m.npz, given the whole table, ends as an unbroken run does."""
    learn(table, "--target y --delay 3 --model whole.npz")

    def goes_on():
        rows = la.load("m.npz").counts["rows"]
        assert f"Skipped {rows} row" in learn(table, "--model m.npz").stdout
        same_models("whole.npz", "m.npz")
        return rows

    return goes_on


@contextmanager
def piped(table, options=""):
    """A process that has answered these rows, and waits for more."""
    line = f"-m leastaction learn - --predictions - {OPTIONS} {options}"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, *line.split()], text=True, **pipes) as process:
        deadlock = threading.Timer(120, process.kill)
        deadlock.start()
        try:
            print(table.to_csv(index=False), end="", file=process.stdin, flush=True)
            assert all(process.stdout.readline() for _ in range(len(table) + 1))
            yield process
        finally:
            deadlock.cancel()
            process.kill()


@contextmanager
def room_for(size):
    """No file can grow past this size, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def on_batch(monkeypatch, owner, number, action):
    """Do something as a writer or a sink is told of this batch."""
    method = "add" if hasattr(owner, "add") else "answered"
    add, countdown = getattr(owner, method), iter(range(number, -1000, -1))

    def hooked(*arguments):
        if next(countdown) == 0:
            action()
        add(*arguments)

    monkeypatch.setattr(owner, method, hooked)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_a_signal_saves_every_row_that_a_pipe_has_answered(goes_on, table, name):
    with piped(table[:200]) as process:
        process.send_signal(signal.Signals[name])
        assert process.wait() == 0
        assert f"Stopped by {name} after 200 rows." in process.stderr.read()
    assert goes_on() == 200


def test_a_silent_pipe_is_saved_at_the_interval(goes_on, table):
    with piped(table[:50], "--checkpoint 200ms") as process:
        while not (Path("m.npz").exists() and la.load("m.npz").counts["rows"] == 50):
            assert process.poll() is None
            time.sleep(0.05)
    assert goes_on() == 50


@pytest.mark.parametrize("seed", range(3))
def test_sigkill_at_a_random_moment_leaves_a_whole_earlier_state(goes_on, table, seed):
    """It saves after every answer, which is most of its time, and so the kill comes mid-save."""
    rng = random.Random(seed)
    end = rng.randrange(105, 130)
    with piped(table[:100], "--checkpoint 0") as process:
        for row in table[100:end].to_csv(index=False, header=False).splitlines():
            print(row, file=process.stdin, flush=True)
            process.stdout.readline()
        time.sleep(rng.uniform(0, 0.004))
    assert goes_on() in (end - 1, end)


def test_a_signal_in_a_file_waits_for_the_batch_and_fails_the_run(
    goes_on, learn, table, monkeypatch
):
    monkeypatch.setattr(pace, "AIM", math.inf)
    on_batch(monkeypatch, Census, 3, lambda: os.kill(os.getpid(), signal.SIGTERM))
    said = learn(table, f"{OPTIONS} --predictions out.csv", status=1).stdout
    assert "Stopped by SIGTERM after 100 rows." in said
    assert len(Path("out.csv").read_text().splitlines()) == 101
    assert goes_on() == 100


def test_a_full_disk_leaves_the_earlier_model_and_no_litter(goes_on, learn, run, table):
    learn(table[:100], OPTIONS)
    table.to_csv("in.csv", index=False)
    with room_for(Path("m.npz").stat().st_size // 2):
        said = run("learn in.csv --model m.npz", status=1).stderr
    assert "m.npz: the model was not saved" in said
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "m.npz", "whole.npz"]
    assert goes_on() == 100


def test_a_full_disk_names_the_predictions_and_leaves_the_model(goes_on, learn, run, table):
    learn(table[:100], OPTIONS)
    table.to_csv("in.csv", index=False)
    with room_for(10_000):
        said = run("learn in.csv --model m.npz --predictions out.csv", status=1).stderr
    assert "out.csv: it could not be written" in said
    assert not Path("out.csv").exists()
    assert goes_on() == 100


def test_a_checkpoint_that_fails_does_not_stop_the_answers(goes_on, learn, run, table):
    learn(table[:100], OPTIONS)
    with room_for(Path("m.npz").stat().st_size // 2):
        line = "learn - --model m.npz --checkpoint 0 --predictions -"
        result = run(line, status=1, input=table[100:].to_csv(index=False))
    assert "the run goes on" in result.stderr
    assert len(result.stdout.splitlines()) == 501
    assert goes_on() == 100


@pytest.mark.parametrize("source", ["-", "in.csv"])
def test_the_model_never_gets_ahead_of_an_output_that_fails(
    goes_on, run, table, monkeypatch, source
):
    def fail():
        raise OSError("no room")

    on_batch(monkeypatch, PredictionsWriter, 2, fail)
    line = f"learn {source} {OPTIONS} --predictions out.csv --checkpoint 0"
    assert "no room" in run(line, status=1, input=table.to_csv(index=False)).stderr
    assert 0 < goes_on() == len(Path("out.csv").read_text().splitlines()) - 1


def test_no_answer_is_lost_to_a_disk_that_fills_between_checkpoints(learn, run, table):
    learn(table, "--target y --delay 3 --predictions whole.csv")
    line = f"learn in.csv {OPTIONS} --predictions out.csv --checkpoint 1h"
    with room_for(10_000):
        said = run(line, status=1).stderr
    assert "out.csv: it could not be written" in said
    run(line)
    assert Path("out.csv").read_text() == Path("whole.csv").read_text()


def test_the_answers_reach_the_disk_before_the_model(learn, table, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    learn(table[:60], f"{OPTIONS} --predictions out.csv --checkpoint 0")
    answers = [number == Path("out.csv").stat().st_ino for number in synced]
    assert answers[:4] == [True, False, True, False]


def test_a_second_writer_is_refused_until_the_first_is_killed(learn, run, table):
    with piped(table[:50], "--checkpoint 0"):
        assert "m.npz: another run is writing" in learn(table, OPTIONS, status=2).stderr
        with pytest.raises(ValueError, match="another run is writing"):
            la.learn(table, model="m.npz")
        run("inspect m.npz")
    learn(table, "--target absent --model m.npz", status=2)
    learn(table, OPTIONS)
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "m.npz"]


def test_a_hangup_that_was_to_be_ignored_is(learn, table, monkeypatch):
    on_batch(monkeypatch, Census, 3, lambda: os.kill(os.getpid(), signal.SIGHUP))
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert "has seen 600 rows" in learn(table, OPTIONS).stdout
    finally:
        signal.signal(signal.SIGHUP, before)


def test_a_hangup_that_comes_twice_still_saves(goes_on, learn, table, monkeypatch):
    on_batch(monkeypatch, Census, 3, lambda: [signal.raise_signal(signal.SIGHUP) for _ in "12"])
    assert "Stopped by SIGHUP" in learn(table, OPTIONS, status=1).stdout
    assert 0 < goes_on() < 600


# The step never ends, and like compiled code it does not return to Python for a signal.
STUCK = """
import signal, threading
from leastaction.cli.app import main
from leastaction.models.handle import Handle

def stuck(*arguments, **options):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    print("stuck", flush=True)
    threading.Event().wait()

Handle.answer = stuck
main()
"""


def test_a_step_that_does_not_end_is_abandoned_and_leaves_the_files(learn, table):
    learn(table[:100], f"{OPTIONS} --predictions out.csv")
    table.to_csv("in.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    line = [sys.executable, "-c", STUCK, *f"learn in.csv {OPTIONS} --predictions new.csv".split()]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"stuck\n"
            process.terminate()
            assert b"stopped by SIGTERM in the midst" in process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert process.returncode == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_pipe_keeps_what_it_learned_before_a_bad_row(goes_on, run, table):
    text = table[:70].to_csv(index=False) + "garbled\n"
    assert "line 72" in run(f"learn - {OPTIONS}", status=2, input=text).stderr
    assert goes_on() == 70
