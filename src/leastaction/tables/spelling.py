"""Columns' names: when two spellings are the same, and which columns an option's values name."""

import unicodedata
from collections.abc import Collection, Iterable


def key(name: str) -> str:
    """What is left of a name without its letter case, stray spaces and comment sign."""
    words = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()
    return " ".join(words).removeprefix("# ")


def find(name: str, names: Collection[str]) -> str | None:
    """The column of this name, or else the only one that differs in case or spaces."""
    if name in names:
        return name
    near = [other for other in names if key(other) == key(name)]
    return near[0] if len(near) == 1 else None


def parts(names: Iterable[str]) -> list[str]:
    """An option's values, each of which may be a list with commas."""
    return [part.strip() for name in names for part in name.split(",")]


def column_keys(names: Iterable[str]) -> list[str]:
    """The keys of those parts."""
    return list(map(key, parts(names)))


def whole_and_parts(names: Iterable[str]) -> list[str]:
    """An option's values may each be one name that has a comma, or a list of names."""
    return [part for name in names for part in (name, *name.split(","))]


def keys_named(names: Iterable[str]) -> set[str]:
    """Those of all the columns that an option's values may mean."""
    return set(map(key, whole_and_parts(names))) - {""}


def whole_or_parts(given: Iterable[str], known: Collection[str]) -> list[str]:
    """A value that is a known name stays whole, even if it has a comma. Any other is a list."""
    return [name for text in given for name in ([text] if find(text, known) else parts([text]))]


def without(given: Iterable[str], names: Iterable[str]) -> list[str]:
    """An option's values, less these columns. Only a list that has one of them is taken apart."""
    keys = set(map(key, names))
    values = (text for text in given if key(text) not in keys)
    lists = (parts([text]) if keys & keys_named([text]) else [text] for text in values)
    return [name for each in lists for name in each if key(name) not in keys]


def are_categories(names: Iterable[str], column: str, inputs: Collection[str]) -> list[bool]:
    """Which names are of a column's categories, as `state=run` is, unless an input is called so."""
    return [name.startswith(f"{column}=") and name not in inputs for name in names]
