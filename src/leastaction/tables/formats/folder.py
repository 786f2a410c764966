"""A folder of Parquet files, as Spark, Dask and Arrow write a data set."""

import re
from pathlib import Path
from urllib.parse import unquote

_NULL = "__HIVE_DEFAULT_PARTITION__"


def parts(folder: Path) -> dict[Path, dict[str, str]]:
    """Its files by name, with part 2 before part 10, each with the cells that its path spells."""
    names = (path.relative_to(folder) for path in folder.rglob("*.parquet") if path.is_file())
    shown = (name for name in names if not any(x.startswith((".", "_")) for x in name.parts))
    return {folder / name: _cells(name) for name in sorted(shown, key=_natural)}


def _natural(name: Path) -> list[str | int]:
    return [int(x) if i % 2 else x for i, x in enumerate(re.split(r"(\d+)", name.as_posix()))]


def _cells(name: Path) -> dict[str, str]:
    pairs = (map(unquote, part.split("=", 1)) for part in name.parent.parts if "=" in part)
    return {column: "" if cell == _NULL else cell for column, cell in pairs}
