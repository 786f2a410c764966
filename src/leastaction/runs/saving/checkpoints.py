"""Saving a model as it runs: at an interval, and when the process is told to stop."""

import logging
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

_log = logging.getLogger("leastaction")

_PIPE_INTERVAL = 60.0  # seconds
_LONGEST_WAIT = 1.5  # seconds for which a signal waits for the end of a step


def stopping_signals() -> list[signal.Signals]:
    """Those that this system has. SIGBREAK is Ctrl-Break on Windows."""
    names = "SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


class Stopped(KeyboardInterrupt):
    """One of the stopping signals, raised between two steps."""


class Checkpoints:
    """Calls `save` only between steps, where the model and its bookmark agree.

    With `signals`, the stopping signals stop the run there too. If the step under way is
    too long in ending, as when it compiles, another thread calls `abandon` with the signal's name.
    """

    def __init__(
        self,
        save: Callable[[], None] | None,
        interval: float | None,
        piped: bool,
        signals: bool,
        abandon: Callable[[str], None] | None = None,
    ) -> None:
        self._save, self._signals, self._abandon = save, signals, abandon
        self._interval = _PIPE_INTERVAL if piped and interval is None else interval
        self.live = self._interval is not None  # the rows that were answered outlive a failure
        self._lock = threading.Lock()
        self._unsaved = False
        self._saved_at = time.monotonic()
        self._busy = False
        self._signal: str | None = None
        self._changing = False  # the model, in a step
        self._gate = threading.Lock()  # a step that is being abandoned cannot end

    def is_stopping(self) -> bool:
        """Whether a signal waits for the step to end."""
        return self._signal is not None

    @contextmanager
    def running(self) -> Iterator[None]:
        """Take the signals, keep the interval even while a pipe is silent, and save at the end."""
        with ExitStack() as stack:
            if self._signals and threading.current_thread() is threading.main_thread():
                self._take_signals(stack)
            ended = threading.Event()
            stack.callback(ended.set)
            if self._save and self._interval:
                ticks = ended, self._interval
                threading.Thread(target=self._tick, args=ticks, daemon=True).start()
            try:
                yield
            except Exception:
                if self.live:
                    with suppress(OSError):
                        self.save()
                raise
            self.save()

    @contextmanager
    def step(self) -> Iterator[None]:
        """A change to the model, and the writing of its answers. A signal waits for its end.

        If either fails, the model is not saved again.
        """
        self._busy = True
        with self._lock:
            self._unsaved, self._changing = False, True
            try:
                yield
            finally:
                with self._gate:
                    self._changing = False
            self._unsaved = True
            self._save_if_due()
        self._busy = False
        if self._signal:
            self._busy = True
            raise Stopped(self._signal)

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

    def _take_signals(self, stack: ExitStack) -> None:
        for number in stopping_signals():
            # A handler that was not set from Python could not be put back, and `nohup` is obeyed.
            handler = signal.getsignal(number)
            if handler is None or (handler is signal.SIG_IGN and number.name == "SIGHUP"):
                continue
            stack.callback(signal.signal, number, signal.signal(number, self._on_signal))
        if self._abandon:
            # Python's handler waits for compiled code to return, but this is written to at once.
            ours, theirs = socket.socketpair()
            stack.enter_context(theirs).setblocking(False)
            stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(theirs.fileno()))
            threading.Thread(target=self._watch, args=[ours, self._abandon], daemon=True).start()

    def _watch(self, wakeups: socket.socket, abandon: Callable[[str], None]) -> None:
        with wakeups:
            while (number := wakeups.recv(1)) and number[0] not in stopping_signals():
                continue
            if number:
                time.sleep(_LONGEST_WAIT)
                with self._gate:
                    if self._changing:
                        abandon(signal.Signals(number[0]).name)
            while wakeups.recv(64):  # or a later signal would find the socket closed
                continue

    def _on_signal(self, number: int, frame: object) -> None:
        name = signal.Signals(number).name
        if self._signal and name != "SIGHUP":  # a terminal that closes may send that twice
            raise KeyboardInterrupt  # the step is stuck, as on an output that nobody reads
        self._signal = self._signal or name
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
