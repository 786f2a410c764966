"""What to tell a user who lacks one of the optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


def advice(extra: str, subject: str) -> str:
    """That the subject needs this extra, and how to get it."""
    return f"{subject} needs the {extra} extra: pip install 'leastaction[{extra}]'"


@contextmanager
def needed(extra: str) -> Iterator[None]:
    """Around the imports of the public module that has this extra's name."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = advice(extra, f"leastaction.{extra}")
        raise ModuleNotFoundError(message, name=error.name) from error
