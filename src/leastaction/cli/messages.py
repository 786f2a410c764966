"""What the command says: failures, the library's notices, the progress bar and JSON."""

import io
import json
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NoReturn

from leastaction.errors import DivergenceError, InputError
from leastaction.tables.place import printable_lines

own_process = threading.Event()  # set if the command is all that the process does


def say(text: str, stream: IO[str] | None = None) -> None:
    """Print lines, with escapes for whatever a terminal would obey."""
    print(printable_lines(text), file=stream, flush=True)


def escape_what_consoles_lack() -> None:
    """A character that the output's encoding cannot hold is then no error."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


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
    say(f"leastaction: error: {message}", sys.stderr)
    raise SystemExit(status)


def leave(message: str) -> NoReturn:
    """Fail from any thread, at once, even if standard error is stuck or gone."""

    def last_words() -> None:
        with suppress(OSError):
            cursor = "\x1b[?25h\n" * sys.stderr.isatty()  # the progress bar has hidden it
            sys.stderr.write(cursor)
            say(f"leastaction: error: {message}", sys.stderr)

    speaker = threading.Thread(target=last_words)
    speaker.start()
    speaker.join(0.1)
    os._exit(1)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a terminal that has gone must not stop the run
            say(f"leastaction: {record.getMessage()}", sys.stderr)


@contextmanager
def notices() -> Iterator[None]:
    """Show what the library logs, such as that it is compiling."""
    logger = logging.getLogger("leastaction")
    handler, level = _Notices(), logger.level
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
