"""What the command says: failures, the library's notices, the progress bar and JSON."""

import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from leastaction.errors import DivergenceError, InputError


@contextmanager
def failures_as_messages() -> Iterator[None]:
    """Exit with one line and no traceback: status 2 for wrong input, and 1 for anything else."""
    try:
        yield
    except InputError as error:
        _fail(str(error), 2)
    except KeyboardInterrupt as error:
        _fail(f"stopped by {str(error) or 'a signal'}", 1)
    except BrokenPipeError:
        raise  # Typer ends quietly, as a reader such as `head` expects
    except (DivergenceError, OSError) as error:
        _fail(str(error), 1)
    except Exception as error:  # noqa: BLE001
        _fail(f"unexpected {type(error).__name__}: {error}", 1)


def json_text(facts: dict[str, Any]) -> str:
    return json.dumps(facts, indent=2, allow_nan=False)


def _fail(message: str, status: int) -> NoReturn:
    print(f"leastaction: error: {message}", file=sys.stderr)
    raise SystemExit(status)


@contextmanager
def notices() -> Iterator[None]:
    """Show what the library logs, such as that it is compiling."""
    logger = logging.getLogger("leastaction")
    handler, level = logging.StreamHandler(sys.stderr), logger.level
    handler.setFormatter(logging.Formatter("leastaction: %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def progress_bar(wanted: bool = True, title: str = "Learning") -> Iterator[Callable[[float], None]]:
    """A function that takes the share of the work done. It draws only on a terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda share: None
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=1.0)
        yield lambda share: bar.update(task, completed=share)
