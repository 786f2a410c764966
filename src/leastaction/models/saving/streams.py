"""A model's whole state as a record: its stream, its past and its snapshots."""

import copy

import numpy as np

from leastaction.archive.schema import Record
from leastaction.engine import blocks
from leastaction.engine.clock import Clock
from leastaction.engine.engine import Engine
from leastaction.engine.ledger import LABELS, OWNER
from leastaction.engine.past import Mark
from leastaction.engine.records import DEVICE
from leastaction.engine.replay import Snapshot
from leastaction.models.saving.states import restore_state, state_record
from leastaction.native.state import saved_names


def stream_record(engine: Engine) -> Record:
    """It holds only what is still needed, so it does not depend on when room was last made."""
    stream = copy.copy(engine.stream)
    stream.ledger = copy.copy(stream.ledger)
    stream.ledger.queue = copy.copy(stream.ledger.queue)
    stream.ledger.tidy()
    marks = [
        {"inputs": each.features.inputs, "features": state_record(each.features)}
        | {"clock": state_record(each.clock)}
        for each in engine.past.marks
    ]
    snapshots = [
        {"rows": each.rows, "turns": each.turns}
        | {"agent": each.values and state_record(engine.agent_of(each))}
        for each in engine.least_snapshots()
    ]
    past = {"marks": marks, "blocks": engine.past.blocks, "snapshots": snapshots}
    return {"features": {}} | state_record(stream) | past | {"outdated": False}


def restore_stream(engine: Engine, record: Record) -> None:
    """Overwrite a new engine of the right shape, and check all that its kernels take on trust."""
    stream, ledger, past = engine.stream, engine.stream.ledger, engine.past
    restore_state(stream, {name: record[name] for name in saved_names(stream)})
    past.marks = [_mark(engine, each) for each in record["marks"]]
    snapshots = [_snapshot(engine, each) for each in record["snapshots"]]
    engine.keep_snapshots(snapshots)
    ledger.keep(ledger.held.copy())
    records, marked = ledger.records, [mark.rows for mark in past.marks]
    owners = [records.held[:, DEVICE], records.older[:, DEVICE], ledger.held[:, OWNER]]
    owners += [ledger.means[:, DEVICE], record["blocks"][:, blocks.OWNER]]
    sound = (
        records.count == stream.clock.rows
        and marked[0] == records.first
        and (np.diff([*marked, records.count]) >= 0).all()
        and all(0 <= each.rows <= records.count for each in snapshots)
        and np.isin(np.concatenate(owners), np.arange(len(stream.clock.devices))).all()
        and record["blocks"].shape[1] == past.blocks.shape[1]
        and ledger.has_every_turn()
        and stream.agent.takes(ledger.held[:, LABELS:])
    )
    if not sound:
        raise ValueError("its counts and indices disagree")
    past.blocks = record["blocks"]
    if record["outdated"]:
        engine.replay(ledger.first_open, -1)


def _mark(engine: Engine, record: Record) -> Mark:
    stream, devices = engine.stream, len(record["clock"]["devices"])
    if not (
        0 <= record["inputs"] <= stream.features.inputs and devices <= len(stream.clock.devices)
    ):
        raise ValueError("a mark does not fit the model")
    clock = Clock.of(None if stream.clock.measures else stream.clock.spacing)
    clock.have_devices(devices)
    features = stream.features.blank(record["inputs"], devices)
    restore_state(clock, record["clock"])
    restore_state(features, record["features"])
    return Mark(clock, features)


def _snapshot(engine: Engine, record: Record) -> Snapshot:
    snapshot = Snapshot(record["rows"], record["turns"], None)
    if record["agent"] is None:
        return snapshot
    agent = engine.agent_of(snapshot)
    restore_state(agent, record["agent"])
    if not agent.takes(np.zeros(0)):
        raise ValueError("a snapshot's indices are out of range")
    return Snapshot.of(agent, snapshot.rows, snapshot.turns)
