"""When two spellings name the same column."""

import unicodedata


def key(name: str) -> str:
    """What is left of a name without its letter case, stray spaces and comment sign."""
    words = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split()
    return " ".join(words).removeprefix("# ")


def column_keys(names: list[str]) -> list[str]:
    """Those of the columns in an option's values, each of which may list several."""
    return [key(part) for name in names for part in name.split(",")]
