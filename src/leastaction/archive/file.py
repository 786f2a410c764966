"""A model's record, of plain values and arrays, in one `.npz` file. See docs/model-files.md."""

import hashlib
import json
import math
import os
import zipfile
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np

from leastaction import __version__
from leastaction.archive import schema
from leastaction.archive.earlier import version1, version2
from leastaction.atomic import replacing
from leastaction.errors import InputError

VERSION = 3
LARGEST = 2**35  # bytes, unpacked; it is as large as the largest fleet

_VERSION_ENTRY = "leastaction_format"

PathLike = str | os.PathLike[str]


def write(path: PathLike, record: schema.Record) -> None:
    """Replace a file, atomically, by that of a model or a fleet."""
    schema.check(record, schema.MODEL_OR_FLEET)
    write_unchecked(path, {"release": __version__, "model": record})


def write_unchecked(path: PathLike, tree: Any) -> None:
    """Replace a file by any tree of plain values and arrays."""
    path, arrays = Path(path), list[Any]()
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: a model is saved in a regular file, which this is not")
    header = np.frombuffer(json.dumps(_encoded(tree, arrays), allow_nan=False).encode(), np.uint8)
    count = sum(array.size for array in arrays)
    _check_size(path, header.nbytes + 8 * count + 4096)
    with replacing(path, "xb") as file, zipfile.ZipFile(file, "w") as entries:
        digest = hashlib.sha256(header.data)
        _write_entry(entries, _VERSION_ENTRY, VERSION)
        _write_entry(entries, "header", header)
        with entries.open("numbers.npy", "w", force_zip64=True) as entry:
            form = {"descr": "<f8", "fortran_order": False, "shape": (count,)}
            np.lib.format.write_array_header_1_0(entry, form)
            for array in arrays:  # one by one, as all together they would double a fleet's memory
                floats = array.astype("<f8", order="C", casting="same_kind", copy=False)
                numbers = floats.ravel().data.cast("B")
                digest.update(numbers)
                entry.write(numbers)
        _write_entry(entries, "sha256", digest.hexdigest())


def _write_entry(entries: zipfile.ZipFile, name: str, value: Any) -> None:
    with entries.open(f"{name}.npy", "w", force_zip64=True) as entry:
        np.lib.format.write_array(entry, np.asarray(value))


def read(path: PathLike) -> schema.Record:
    """The record in a file that is whole and ours, brought up to the present version."""
    with Path(path).open("rb") as file:
        if file.read(2) != b"PK":
            raise InputError(f"{path} is not a leastaction model file")
        try:
            return _unpacked(path, np.lib.npyio.NpzFile(file, allow_pickle=False))
        except InputError:
            raise
        except Exception as error:  # the parsers of zip, NumPy's headers and JSON each have many
            raise damaged(path, error) from error


def damaged(path: PathLike, cause: object) -> InputError:
    """The error for a file that cannot be trusted."""
    return InputError(f"{path} is a damaged model file ({cause}); restore it from a copy")


def _unpacked(path: PathLike, entries: Any) -> schema.Record:
    if _VERSION_ENTRY not in entries:
        raise InputError(f"{path} is not a leastaction model file")
    _check_size(path, sum(entry.file_size for entry in entries.zip.infolist()))
    if (version := int(entries[_VERSION_ENTRY])) > VERSION:
        raise InputError(
            f"{path} has format version {version}, which is newer than this release's {VERSION}; "
            "upgrade leastaction"
        )
    header, numbers = entries["header"], entries["numbers"]
    if version < 1 or str(entries["sha256"]) != _digest(header, numbers):
        raise damaged(path, "its checksum is wrong")
    taken = 0

    def decoded(node: dict[str, Any]) -> Any:
        nonlocal taken
        if "$array" not in node:
            tag = next(iter(node), "")
            return _DECODERS[tag](node[tag]) if tag.startswith("$") else node
        start, taken = taken, taken + math.prod(node["shape"])
        return numbers[start:taken].reshape(node["shape"]).astype(_DTYPES[node["$array"]])

    record: schema.Record = json.loads(header.tobytes(), object_hook=decoded)["model"]
    for migration in (version1, version2)[version - 1 :]:
        record = migration.migrated(record)
    schema.check(record, schema.MODEL_OR_FLEET)
    return record


def _check_size(path: PathLike, size: int) -> None:
    if size > LARGEST:
        raise InputError(
            f"{path}: the model is {size / 2**30:.1f} GiB unpacked, and the limit is "
            f"{LARGEST / 2**30:g} GiB"
        )


def _digest(header: Any, numbers: Any) -> str:
    digest = hashlib.sha256(header.data)
    digest.update(numbers.data)
    return digest.hexdigest()


_DTYPES = {"float": np.float64, "int": np.int64}
_DECODERS: dict[str, Any] = {
    "$tuple": tuple,
    "$pairs": dict,
    "$float": float,
    "$complex": complex,
    "$bytes": bytes.fromhex,
    "$date": date.fromisoformat,
    "$datetime": datetime.fromisoformat,
}


def _encoded(value: Any, arrays: list[Any]) -> Any:
    """A value as JSON has it. Its arrays are appended to `arrays`, in the order of the text."""
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.dtype.kind == "c"):
        value = value.tolist()
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"$array": "float" if value.dtype.kind == "f" else "int", "shape": value.shape}
    if isinstance(value, dict):
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: _encoded(part, arrays) for key, part in value.items()}
        return {"$pairs": _encoded([list(pair) for pair in value.items()], arrays)}
    if isinstance(value, list | tuple):
        parts = [_encoded(part, arrays) for part in value]
        return parts if isinstance(value, list) else {"$tuple": parts}
    return _leaf(value)


def _leaf(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind in (float, complex, date, datetime):
        return {f"${kind.__name__}": str(value)}
    if kind is bytes:
        return {"$bytes": value.hex()}
    raise InputError(
        f"a model file cannot hold {value!r}; names and classes must be text, numbers, dates "
        "or tuples of them"
    )
