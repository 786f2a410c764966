"""An experiment's folder: its page, and each of the page's pictures and tables as a file."""

import csv
import tempfile
from collections.abc import Iterable
from pathlib import Path

from leastaction.errors import InputError
from leastaction.report.page import Listing, Page, Picture
from leastaction.tables.output.files import output_file


def prepare(out: Path) -> None:
    """Make the folder. Call this first, so that a wrong one is refused before minutes of work."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(f"{out}: --out needs a folder to write in: {error.strerror}") from error


def write(page: Page, out: Path, data: Iterable[Listing] = ()) -> Path:
    """Write `<name>.png`, `<name>.csv` and `index.html`, whose path is returned.

    The tables in `data` are written too, and replace the page's tables of the same name: the page
    can then show `0.96 ± 0.08` where the file has two columns of numbers.
    """
    prepare(out)
    blocks = [block for section in page.sections for block in section.blocks]
    for picture in (block for block in blocks if isinstance(block, Picture)):
        (out / f"{picture.name}.png").write_bytes(picture.png)
    tables = {table.name: table for table in (*blocks, *data) if isinstance(table, Listing)}
    for table in tables.values():
        with output_file(out / f"{table.name}.csv", "--out") as file:
            csv.writer(file).writerows([table.header, *table.rows])
    index = out / "index.html"
    with output_file(index, "--out") as file:
        file.write(page.html())
    return index
