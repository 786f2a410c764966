"""`python -m benchmarks`: print Markdown tables, and exit with 1 if a target is missed."""

import os
import sys
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from benchmarks.report import Target, print_targets

if TYPE_CHECKING:
    from benchmarks.protocol import Stream

app = typer.Typer(add_completion=False, no_args_is_help=True)

Cache = Annotated[
    Path, typer.Option(file_okay=False, help="The folder that keeps the peers' predictions.")
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Run the peers again.")]
Jobs = Annotated[int, typer.Option(min=1, help="Processes to run at once.")]

_SPEEDS = {
    "laws": "constrained",
    "forest": "forest",
    "interfaces": "interfaces",
    "step": "step",
    "calls": "calls",
    "reading": "reading",
    "wide": "wide",
    "simulate": "simulate",
    "command": "command_speed",
    "torch": "torch_step",
    "growth": "growth",
    "kernels": "roofline",
    "release": "release",
    "fleet": "fleet",
}


def _finish(targets: list[Target]) -> None:
    print_targets(targets)
    raise typer.Exit(0 if all(target.met for target in targets) else 1)


def _pin_to_one_core() -> None:
    """Must come before NumPy and JAX are imported: they size their thread pools as they load."""
    if sys.platform == "linux":
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    else:
        typer.echo("Only Linux can pin a process, so these times may use several cores.", err=True)


def _chosen(names: list[str] | None, known: Collection[str]) -> list[str]:
    """The names given, or else all that are known."""
    if unknown := [name for name in names or [] if name not in known]:
        raise typer.BadParameter(f"{unknown[0]} is not one of {', '.join(known)}")
    return [name for name in known if not names or name in names]


def _streams(folder: Path, names: list[str]) -> list["Stream"]:
    from benchmarks.protocol import Stream

    if missing := [f"{name}.csv" for name in names if not (folder / f"{name}.csv").is_file()]:
        raise typer.BadParameter(f"{folder} lacks {', '.join(missing)}")
    return [Stream.read(folder, name) for name in names]


@app.command()
def accuracy(
    folder: Annotated[Path, typer.Argument(help="The folder of the streams' CSV files.")],
    stream: Annotated[list[str] | None, typer.Option(help="Only this stream; repeatable.")] = None,
    regime: Annotated[
        list[str] | None, typer.Option(help="dense, sparse, late, random or dropped; repeatable.")
    ] = None,
    table: Annotated[
        list[str] | None,
        typer.Option(help="errors, peers, intervals, log-loss, tuned or ablation; repeatable."),
    ] = None,
    cache: Cache = Path("build/peers"),
    fresh: Fresh = False,
    jobs: Jobs = 1,
) -> None:
    """Score the default model, each law and the peers on real streams."""
    from benchmarks.protocol import REGIMES, STREAMS
    from benchmarks.streaming import accuracy, uncertainty
    from benchmarks.streaming.contest import Contest

    tables = {
        "errors": accuracy.errors,
        "peers": accuracy.peers,
        "intervals": uncertainty.intervals,
        "log-loss": uncertainty.probabilities,
        "tuned": accuracy.tuned,
        "ablation": accuracy.ablation,
    }
    streams = _streams(folder, _chosen(stream, STREAMS))
    contest = Contest(streams, _chosen(regime, REGIMES), cache, fresh, jobs)
    _finish([target for name in _chosen(table, tables) for target in tables[name](contest)])


@app.command()
def practice(
    labs: Annotated[
        Path,
        typer.Argument(exists=True, file_okay=False, help="The folder of files with lab results."),
    ],
    streams: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="The folder of the other streams."),
    ] = None,
    stream: Annotated[list[str] | None, typer.Option(help="Only this stream; repeatable.")] = None,
    regime: Annotated[list[str] | None, typer.Option(help="prompt or late; repeatable.")] = None,
    table: Annotated[
        list[str] | None,
        typer.Option(
            help="errors, peers, published, ablation or, if named, parts or hindsight; repeatable."
        ),
    ] = None,
    cache: Cache = Path("build/peers"),
    fresh: Fresh = False,
    jobs: Jobs = 1,
) -> None:
    """Score the default model and a practitioner's pipelines on streams with rare labels."""
    from benchmarks.labs import hindsight, practice
    from benchmarks.labs.cases import TIMINGS, Lab, files
    from benchmarks.labs.trial import Trial

    tables = {
        "errors": practice.errors,
        "parts": practice.parts,
        "peers": practice.peers,
        "published": practice.published,
        "ablation": practice.ablation,
        "hindsight": lambda trial: hindsight.errors(trial.labs, trial.jobs),
    }
    if not (paths := files(labs, streams)):
        raise typer.BadParameter(f"{labs} has no CSV file with the columns time, target and known")
    chosen = [Lab.read(paths[name]) for name in _chosen(stream, paths)]
    trial = Trial(chosen, _chosen(regime, TIMINGS), cache, fresh, jobs, labs / "peers.csv")
    names = _chosen(table or ["errors", "peers", "published", "ablation"], tables)
    _finish([target for name in names for target in tables[name](trial)])


@app.command()
def plants(
    plant: Annotated[list[str] | None, typer.Option(help="Only this plant; repeatable.")] = None,
    table: Annotated[
        list[str] | None,
        typer.Option(
            help="errors, explain or linear; or, only when named, practice or ablation; repeatable."
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Simulations of each plant.")] = 3,
    first_seed: Annotated[int, typer.Option(min=0, help="Another gives unseen plants.")] = 0,
    cache: Cache = Path("build/peers"),
    fresh: Fresh = False,
    jobs: Jobs = 1,
) -> None:
    """Score the default model and its explanations on simulated plants and linear streams."""
    from benchmarks.plants import errors, explanations, linear
    from benchmarks.plants.trial import PLANTS, PlantTrial

    tables = {
        "errors": errors.errors,
        "practice": errors.practice,
        "ablation": errors.ablation,
        "explain": explanations.run,
        "linear": lambda trial: linear.run(trial.jobs),
    }
    settings = {name: PLANTS[name] for name in _chosen(plant, PLANTS)}
    trial = PlantTrial(settings, range(first_seed, first_seed + seeds), cache, fresh, jobs)
    names = _chosen(table or ["errors", "explain", "linear"], tables)
    _finish([target for name in names for target in tables[name](trial)])


@app.command()
def trust(
    labs: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="The folder of files with lab results."),
    ] = None,
    streams: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="The folder of the other streams."),
    ] = None,
    table: Annotated[
        list[str] | None,
        typer.Option(help="lost, stops, composites, real, sharing or cost; repeatable."),
    ] = None,
    plant: Annotated[list[str] | None, typer.Option(help="Only this plant; repeatable.")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Simulations of each plant.")] = 3,
    first_seed: Annotated[int, typer.Option(min=0, help="Another gives unseen plants.")] = 0,
    cache: Cache = Path("build/peers"),
    jobs: Jobs = 1,
) -> None:
    """Measure statuses, stops, composites and fleets that share."""
    from benchmarks.labs import sharing
    from benchmarks.labs.cases import Lab, files
    from benchmarks.plants import faults
    from benchmarks.plants.trial import PLANTS, PlantTrial

    settings = {name: PLANTS[name] for name in _chosen(plant, ["dead-10", "dead-60"])}
    trial = PlantTrial(settings, range(first_seed, first_seed + seeds), cache, jobs=jobs)
    real = files(labs, streams).values() if labs else ()
    tables = {
        "lost": lambda: faults.lost_inputs(trial),
        "stops": lambda: faults.stops(trial),
        "composites": lambda: faults.composites(trial),
        "real": lambda: faults.real_streams([Lab.read(path) for path in real]) if real else [],
        "sharing": lambda: sharing.errors(labs, cache),
        "cost": sharing.cost,
    }
    _finish([target for name in _chosen(table, tables) for target in tables[name]()])


@app.command()
def questions(
    labs: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="The folder of files with lab results."),
    ] = None,
    streams: Annotated[
        Path | None,
        typer.Argument(exists=True, file_okay=False, help="The folder of the other streams."),
    ] = None,
    table: Annotated[
        list[str] | None,
        typer.Option(help="base, signs, ahead, steps, forecasts or spec; repeatable."),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Simulations of each plant.")] = 3,
    first_seed: Annotated[int, typer.Option(min=0, help="Another gives unseen plants.")] = 0,
    plot: Annotated[Path, typer.Option(help="The reliability plot.")] = Path("build/off-spec.png"),
    jobs: Jobs = 1,
) -> None:
    """Measure a base, signs, forecasts, `explain` and the chance of off specification."""
    from benchmarks.labs import questions
    from benchmarks.labs.cases import Lab, files
    from benchmarks.plants import knowledge
    from benchmarks.plants.trial import PLANTS, PlantTrial

    settings = {name: PLANTS[name] for name in ("dead-10", "dead-60", "dead-180")}
    trial = PlantTrial(settings, range(first_seed, first_seed + seeds), Path(), jobs=jobs)
    tables = {
        "base": lambda: knowledge.bases(trial),
        "signs": lambda: knowledge.signs(trial),
        "ahead": lambda: knowledge.ahead(trial),
    }
    if labs:
        real = [Lab.read(path) for path in files(labs, streams).values()]
        tables["steps"] = lambda: questions.held_steps(real, jobs)
        tables["forecasts"] = lambda: questions.forecasts(real, jobs)
        tables["spec"] = lambda: questions.off_spec(real, jobs, plot)
    _finish([target for name in _chosen(table, tables) for target in tables[name]()])


@app.command()
def situations(
    table: Annotated[
        list[str] | None, typer.Option(help="healthy, beyond or faults; repeatable.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Plants for each situation.")] = 10,
    first_seed: Annotated[int, typer.Option(min=0, help="Another gives other plants.")] = 100,
    jobs: Jobs = 1,
) -> None:
    """Score the default model on random plants, in unusual but healthy situations and in faults."""
    from benchmarks.situations.tables import extrapolation, failures, situations

    tables = {"healthy": situations, "beyond": extrapolation, "faults": failures}
    chosen = range(first_seed, first_seed + seeds)
    _finish([target for name in _chosen(table, tables) for target in tables[name](chosen, jobs)])


@app.command()
def speed(
    folder: Annotated[
        Path | None, typer.Argument(help="The streams' folder, to time the default model too.")
    ] = None,
    table: Annotated[
        list[str] | None, typer.Option(help=f"One of {', '.join(_SPEEDS)}; repeatable.")
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each.")] = 7,
) -> None:
    """Time everything beside its peer, on one core, and then two cores against one."""
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else set()
    _pin_to_one_core()
    streams, targets = _streams(folder, ["air_co"]) if folder else [], []
    for name in _chosen(table, _SPEEDS):
        run = import_module(f"benchmarks.speed.{_SPEEDS[name]}").run
        if name == "forest":
            targets += [target for stream in streams for target in run(stream, repeats)]
        elif name != "fleet":
            targets += run(repeats)
        elif len(cores) > 1:
            os.sched_setaffinity(0, cores)
            targets += run(repeats)
    _finish(targets)


@app.command()
def limits(
    rows: Annotated[int, typer.Option(min=11, help="The rows of the shorter file.")] = 100_000,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each.")] = 1,
    period: Annotated[
        list[int] | None, typer.Option(min=1, help="Rows to a label, else 1 and 20; repeatable.")
    ] = None,
) -> None:
    """Measure the command's time and peak memory on ten times the rows, on one core."""
    _pin_to_one_core()
    from benchmarks.speed.limits import run

    _finish([target for each in period or (1, 20) for target in run(rows, repeats, each)])


@app.command()
def serve(
    part: Annotated[
        list[str] | None,
        typer.Option(help="latency, batches, clients, memory, day, year, sensors."),
    ] = None,
    rows: Annotated[int, typer.Option(min=10_000, help="The rows for memory.")] = 1_000_000,
    kills: Annotated[int, typer.Option(min=0, help="Only kill the service so many times.")] = 0,
    restarts: Annotated[int, typer.Option(min=0, help="The same over MQTT, with its broker.")] = 0,
    opcua: Annotated[int, typer.Option(min=0, help="The same with an OPC UA server.")] = 0,
) -> None:
    """Time the service beside a bare route and the command, or see that kills lose nothing."""
    from benchmarks.service import costs, history, plant
    from benchmarks.service.kills import over_http, over_mqtt

    if kills or restarts or opcua:
        trials = (over_http, kills), (over_mqtt, restarts), (plant.over_opcua, opcua)
        _finish([target for trial, count in trials if count for target in trial(count)])
    parts = {"latency": costs.latency, "batches": costs.batches, "clients": costs.clients}
    parts |= {"memory": lambda: costs.memory(rows), "day": history.day, "year": history.year}
    parts["sensors"] = plant.sensors
    _finish([target for name in _chosen(part, parts) for target in parts[name]()])


@app.command()
def papers(
    runs: Annotated[int, typer.Option(min=200, help="Seeds for each setting.")] = 200,
    lsoda: Annotated[bool, typer.Option(help="Also solve Table II by LSODA.")] = False,
) -> None:
    """Hold the 2020 paper's Tables I and II to its published means."""
    from benchmarks.papers.tables import run

    _finish(run(runs, lsoda))


@app.command()
def multipliers(
    largest: Annotated[int, typer.Option(min=5, help="The most neurons.")] = 2000,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each.")] = 3,
) -> None:
    """Compare the iterated multipliers, warm and cold, with the dense solve, on one core."""
    _pin_to_one_core()
    from benchmarks.papers.multipliers import run

    _finish(run(largest, repeats))


@app.command("torch")
def torch_learner(
    table: Annotated[list[str] | None, typer.Option(help="mistakes or costs; repeatable.")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Shuffles and first weights.")] = 3,
    repeats: Annotated[int, typer.Option(min=1, help="Timed runs of each.")] = 3,
) -> None:
    """Compare the laws with Adam on convolutional networks and the digits, on one core."""
    _pin_to_one_core()
    from benchmarks.papers.torch_learner import accuracy, costs

    tables = {"mistakes": lambda: accuracy(range(seeds)), "costs": lambda: costs(repeats)}
    _finish([target for name in _chosen(table, tables) for target in tables[name]()])


if __name__ == "__main__":
    app(prog_name="python -m benchmarks")
