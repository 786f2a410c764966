"""Independent jobs on the local cores, or on a Dask cluster."""

import logging
import operator
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from leastaction import __version__, extras
from leastaction.errors import InputError

# Makes each call, and yields the results in order. A call runs here or on a copy of its
# arguments, so it must return whatever it changes.
Dispatch = Callable[[Iterable[Callable[[], Any]]], Iterator[Any]]

AHEAD = 4  # calls under way for each thread, which bounds the data in flight


def in_turn(calls: Iterable[Callable[[], Any]]) -> Iterator[Any]:
    """The `Dispatch` that needs no workers."""
    return map(operator.call, calls)


@contextmanager
def workers(scheduler: str | None) -> Iterator[Dispatch]:
    """Threads, as the row loop releases the GIL, or else the cluster at this address."""
    with _threads() if scheduler is None else _cluster(scheduler) as spread:
        yield spread


@contextmanager
def _threads() -> Iterator[Dispatch]:
    import joblib  # here, so that loading a model does not wait for it

    count = joblib.cpu_count()
    with ThreadPoolExecutor(count) as pool:
        yield lambda calls: _in_order(map(pool.submit, calls), AHEAD * count)


@contextmanager
def _cluster(address: str) -> Iterator[Dispatch]:
    """A task holds all that it needs, so Dask can run it again if its worker dies."""
    try:
        import cloudpickle
        import dask
        from distributed import Client
    except ModuleNotFoundError as error:
        raise InputError(extras.advice("cluster", "a scheduler")) from error
    if not isinstance(address, str) or ":" not in address:
        raise InputError(f"a scheduler's address looks like tcp://host:8786, not {address!r}")

    task = _task_for(__version__)

    def pickled(call: Callable[[], Any]) -> Any:
        try:
            return cloudpickle.dumps(call)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"the model cannot be sent to a cluster: {error}") from error

    def spread(calls: Iterable[Callable[[], Any]]) -> Iterator[Any]:
        # As bytes, which the scheduler need not understand and no attempt can change.
        futures = map(partial(client.submit, task, pure=False), map(pickled, calls))
        ahead = AHEAD * max(1, sum(client.nthreads().values()))
        return map(_unpickled, _in_order(futures, ahead))

    quiet = {"distributed.admin.large-graph-warning-threshold": "2GB"}  # scattered data can be lost
    with dask.config.set(quiet), Client(address, set_as_default=False) as client:
        if not client.nthreads():
            logging.getLogger("leastaction").warning("waiting for a worker to join %s", address)
        yield spread


def _task_for(release: str) -> Callable[[bytes], bytes | str]:
    """What a worker runs. Being local, it travels whole, and so needs nothing of ours there."""

    def task(call: bytes) -> bytes | str:
        import cloudpickle

        try:
            from leastaction import __version__ as found
        except ImportError:
            return "no leastaction"
        if found != release:
            return f"leastaction {found}"
        return bytes(cloudpickle.dumps(cloudpickle.loads(call)()))

    return task


def _unpickled(result: bytes | str) -> Any:
    if isinstance(result, str):
        raise InputError(
            f"a worker of the cluster has {result}; install this release, {__version__}, on each"
        )
    return pickle.loads(result)


def _in_order(futures: Iterator[Any], ahead: int) -> Iterator[Any]:
    """The results of futures, of which only so many are started before their turn."""
    started: deque[Any] = deque()
    for future in futures:
        started.append(future)
        if len(started) >= ahead:
            yield started.popleft().result()
    while started:
        yield started.popleft().result()
