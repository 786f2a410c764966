"""A model's whole state as a record: its clock, features, agent, rows, labels and snapshots."""

import numpy as np

from leastaction.archive.schema import Record
from leastaction.engine import ledger as entry
from leastaction.engine import records as row
from leastaction.engine.engine import Engine, Snapshot
from leastaction.engine.loop import Stream
from leastaction.models.saving.states import restore_state, state_record
from leastaction.native.state import Floats

_ROW_COLUMNS = {
    "number": row.NUMBER,
    "time": row.TIME,
    "gap": row.GAP,
    "spacing": row.SPACING,
    "labelled": row.LABELLED,
    "needed": row.NEEDED,
    "stopped": row.STOPPED,
    "device": row.DEVICE,
}
_LABEL_COLUMNS = {
    "row": entry.ROW,
    "row_time": entry.ROW_TIME,
    "sampled": entry.SAMPLED,
    "known_at": entry.KNOWN_AT,
    "manner": entry.MANNER,
    "by_call": entry.BY_CALL,
    "turn": entry.TURN,
    "learned_at": entry.LEARNED_AT,
    "learned_spacing": entry.LEARNED_SPACING,
    "device": entry.OWNER,
    "weight": entry.WEIGHT,
    "window": entry.WINDOW,
    "mean": entry.MEAN,
}


def stream_record(engine: Engine) -> Record:
    """It holds only what is still needed, so it does not depend on when room was last made."""
    stream, ledger, records = engine.stream, engine.stream.ledger, engine.stream.ledger.records
    rows = np.concatenate([engine.needed_older(), *records.recent_parts()])
    entries, means = ledger.with_open_means(ledger.worth_keeping())
    notes = row.FEATURES + stream.agent.feature_count
    return {
        "clock": state_record(stream.clock),
        "features": state_record(stream.features),
        "agent": state_record(stream.agent),
        "rows": {name: rows[:, column] for name, column in _ROW_COLUMNS.items()}
        | {"features": rows[:, row.FEATURES : notes], "notes": rows[:, notes:]}
        | {"ring": len(records.ring), "limit": records.limit},
        "labels": {name: entries[:, column] for name, column in _LABEL_COLUMNS.items()}
        | {"values": entries[:, entry.LABELS :], "means": means, "limit": ledger.limit}
        | {"turns": ledger.turns, "turns_seen": stream.turns_seen}
        | {"learned": ledger.learned, "missed": ledger.missed},
        "snapshots": [
            {
                "rows": each.rows,
                "turns": each.turns,
                "agent": each.values and state_record(engine.agent_of(each)),
            }
            for each in engine.snapshots
        ],
        "outdated": False,
    }


def restore_stream(engine: Engine, record: Record) -> None:
    """Overwrite a new engine of the right shape, and check all that its kernels take on trust."""
    stream, ledger, labels = engine.stream, engine.stream.ledger, record["labels"]
    for part in "clock", "features", "agent":
        restore_state(getattr(stream, part), record[part])
    _restore_rows(stream, record["rows"])
    ledger.keep(_table(labels, _LABEL_COLUMNS, ["values"], ledger.entries.shape[1]))
    ledger.limit = labels["limit"]
    ledger.learned, ledger.missed = labels["learned"], labels["missed"]
    if labels["means"].shape[1] != stream.agent.feature_count:
        raise ValueError("its composites do not fit the model")
    ledger.keep_means(labels["means"])
    ledger.turns, stream.turns_seen = labels["turns"], labels["turns_seen"]
    snapshots = [_snapshot(engine, each) for each in record["snapshots"]]
    engine.keep_snapshots(snapshots)
    held, clock = ledger.held, stream.clock
    sound = (
        clock.gaps >= 0
        and np.array_equal(np.sort(clock.latest), clock.ascending)
        and np.isin(ledger.open_rows(), ledger.records.numbers()).all()
        and (held[:, entry.ROW] < clock.rows).all()
        and (held[:, entry.MEAN] < ledger.mean_count).all()
        and (held[:, entry.WEIGHT] > 0).all()
        and np.isin(record["rows"]["device"], np.arange(len(clock.devices))).all()
        and stream.agent.takes(held[:, entry.LABELS :])
    )
    if not sound:
        raise ValueError("its counts and indices disagree")
    if record["outdated"]:
        engine.replay(ledger.first_open)


def _restore_rows(stream: Stream, record: Record) -> None:
    records, size = stream.ledger.records, record["ring"]
    rows = _table(record, _ROW_COLUMNS, ["features", "notes"], stream.record.size)
    recent = np.arange(max(stream.clock.rows - size, 0), stream.clock.rows)
    older, numbers = len(rows) - recent.size, rows[:, row.NUMBER]
    in_order = np.array_equal(numbers[older:], recent) and (np.diff(numbers) > 0).all()
    fits = 0 < size <= min(record["limit"], 4 * recent.size + 16) and stream.clock.rows >= 0
    if not (in_order and fits):
        raise ValueError("its rows are not those of its clock")
    records.enlarge("ring", (size, rows.shape[1]))
    records.ring[recent % size] = rows[older:]
    records.count, records.limit = stream.clock.rows, record["limit"]
    records.keep_older(rows[:older])


def _table(record: Record, columns: dict[str, int], rest: list[str], width: int) -> Floats:
    """Some columns in their places, and then the rest side by side."""
    table = np.column_stack(
        [record[name] for name in [*sorted(columns, key=columns.__getitem__), *rest]]
    )
    if table.shape[1] != width:
        raise ValueError(f"its {' and '.join(rest)} do not fit the model")
    return table


def _snapshot(engine: Engine, record: Record) -> Snapshot:
    snapshot = Snapshot(record["rows"], record["turns"], None)
    if record["agent"] is None:
        return snapshot
    agent = engine.agent_of(snapshot)
    restore_state(agent, record["agent"])
    if not agent.takes(np.zeros(0)):
        raise ValueError("a snapshot's indices are out of range")
    return Snapshot.of(agent, snapshot.rows, snapshot.turns)
