from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from leastaction.tables.batches import Batch, joined
from leastaction.tables.feed import Feed
from leastaction.tables.formats import reader
from leastaction.tables.reading import Reading


def _path(name, content):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


@pytest.fixture(params=[5, 50_000], ids="{} cells a chunk".format)
def read(request, tmp_path, monkeypatch):
    """Reads `in.csv`, written first unless the text is None, and joins up its batches."""
    monkeypatch.setattr(reader, "CHUNK_CELLS", request.param)
    monkeypatch.chdir(tmp_path)

    def read(text, labels=None, reading=None, **options):
        reading = reading or Reading(**{"targets": ["y"], **options})
        feed = Feed(_path("in.csv", text), reading, labels and _path("lab.csv", labels))
        items = list(feed.batches())
        batches = [item for item in items if isinstance(item, Batch)]
        X = pd.concat([pd.DataFrame(batch.X, columns=batch.names) for batch in batches])
        late = batches[0].known_at is not None
        return SimpleNamespace(
            feed=feed,
            reading=feed.reading,
            good=[isinstance(x, Batch) for x in items for _ in getattr(x, "lines", [0])],
            t=np.concatenate([batch.t for batch in batches]),
            X=X.reindex(columns=batches[-1].names).reset_index(drop=True),
            Y=np.concatenate([batch.Y for batch in batches]),
            known_at=np.concatenate([batch.known_at for batch in batches]) if late else None,
            weight=joined([batch.weight for batch in batches]),
            window=joined([batch.window for batch in batches]),
            valid=joined([batch.valid for batch in batches]),
            stops=joined([batch.stops for batch in batches]),
        )

    return read
