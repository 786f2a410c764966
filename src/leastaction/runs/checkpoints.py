"""Saving a model as it runs: at an interval, and when the process is told to stop."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_log = logging.getLogger("leastaction")

_PIPE_INTERVAL = 60.0  # seconds


class Stopped(KeyboardInterrupt):
    """SIGTERM or Ctrl-C, raised between two steps."""


class Checkpoints:
    """Calls `save` only between steps, where the model and its bookmark agree.

    With `signals`, SIGTERM and Ctrl-C stop the run there too.
    """

    def __init__(
        self, save: Callable[[], None] | None, interval: float | None, piped: bool, signals: bool
    ) -> None:
        self._save, self._signals = save, signals
        self._interval = _PIPE_INTERVAL if piped and interval is None else interval
        self.live = self._interval is not None  # the rows that were answered outlive a failure
        self._lock = threading.Lock()
        self._unsaved = False
        self._saved_at = time.monotonic()
        self._busy = False
        self._signal: str | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        """Take the signals, keep the interval even while a pipe is silent, and save at the end."""
        main = threading.current_thread() is threading.main_thread()
        numbers = [signal.SIGINT, signal.SIGTERM] if main and self._signals else []
        # A handler that was not set from Python could not be put back.
        numbers = [number for number in numbers if signal.getsignal(number) is not None]
        handlers = {number: signal.signal(number, self._on_signal) for number in numbers}
        ended = threading.Event()
        if self._save and self._interval:
            threading.Thread(target=self._tick, args=[ended, self._interval], daemon=True).start()
        try:
            yield
        except Exception:
            if self.live:
                with suppress(OSError):
                    self.save()
            raise
        else:
            self.save()
        finally:
            ended.set()
            for number, handler in handlers.items():
                signal.signal(number, handler)

    @contextmanager
    def step(self) -> Iterator[None]:
        """A change to the model. A signal waits for its end, and if it fails nothing is saved."""
        self._busy = True
        with self._lock:
            self._unsaved = False
            try:
                yield
            except OSError:  # of an output, so the model is whole
                self._unsaved = True
                raise
            self._unsaved = True
            self._save_if_due()
        self._busy = False
        if self._signal:
            raise Stopped(self._signal)

    @contextmanager
    def between_steps(self) -> Iterator[None]:
        """For another thread to look at the model."""
        with self._lock:
            yield

    def close(self) -> None:
        """Take no more checkpoints, and let the run wind up in spite of a first signal."""
        self._busy = True
        with self._lock:
            self._interval = None

    def save(self) -> None:
        """Save what has changed since the last checkpoint."""
        if self._save and self._unsaved:
            self._save()
            self._unsaved = False

    def _on_signal(self, number: int, frame: object) -> None:
        again, self._signal = self._signal, signal.Signals(number).name
        if again:  # the step is stuck, as on an output that nobody reads
            raise KeyboardInterrupt
        if not self._busy:
            self._busy = True
            raise Stopped(self._signal)

    def _tick(self, ended: threading.Event, interval: float) -> None:
        while not ended.wait(min(interval, 1.0)):
            with self._lock:
                self._save_if_due()

    def _save_if_due(self) -> None:
        due = self._interval is not None and time.monotonic() - self._saved_at >= self._interval
        if due and self._unsaved:
            try:
                self.save()
            except OSError as error:  # a full disk must not stop the answers
                _log.warning("%s; the run goes on, and will try again", error)
            self._saved_at = time.monotonic()
