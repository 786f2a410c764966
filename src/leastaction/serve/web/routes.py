"""The routes. One thread does the service's work, so the others can still refuse in time."""

import asyncio
import gzip
import io
import json
import math
import re
import zlib
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic_core import to_json
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from leastaction import __version__
from leastaction.monitor.checkup import Facts
from leastaction.serve import limits
from leastaction.serve.history.queries import Stretch
from leastaction.serve.limits import RefusalError
from leastaction.serve.service import LABELS, RETRACTIONS, ROWS, Service
from leastaction.serve.web import metrics, past, questions, samples, schema
from leastaction.serve.web.guard import Guard
from leastaction.serve.web.page import whole_page
from leastaction.serve.web.view import Viewer
from leastaction.tables.typed import Number

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_OF_STATUS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
    HTTPStatus.INSUFFICIENT_STORAGE: {"Retry-After": "10"},
}
_OTHER_PACKINGS = {"deflate", "br", "zstd", "compress"}
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?", re.ASCII)
_LOST_PLUS = re.compile(r"(?<=\d:\d\d)(\.\d+)? (?=\d\d:?\d\d$)")  # a query reads + as a space


def application(service: Service, guard: Guard, worker: Executor, name: str = "") -> ASGIApp:
    """The `name` is that of a sensor among others."""
    app = FastAPI(title="leastaction", version=__version__, docs_url=None, redoc_url=None)
    routes = app.openapi
    app.openapi = lambda: schema.with_token(routes(), guard.needs_token)  # type: ignore[method-assign]
    viewer, watch = Viewer(service, name), _HealthCheck(service, worker)

    async def reply(work: Callable[..., Any], *given: Any) -> Response:
        return await asyncio.wrap_future(worker.submit(lambda: _json(work(*given))))

    @app.exception_handler(RefusalError)
    async def refuse(request: Request, refusal: RefusalError) -> Response:
        return _refused(service, refusal)

    @app.post("/rows", openapi_extra=schema.ROWS)
    async def rows(request: Request) -> Response:
        """Answer rows, and learn any labels in them. A row sent again gets its first answer."""
        body = await _body(request)
        text = await asyncio.wrap_future(worker.submit(lambda: to_json(service.take(ROWS, body))))
        return Response(text, headers=_HEADERS, media_type="application/json")

    @app.post("/labels", openapi_extra=schema.LABELS)
    async def labels(request: Request) -> Response:
        """Learn labels, each in place of any that has its sample time and target."""
        return await reply(service.take, LABELS, await _body(request))

    @app.delete("/labels", openapi_extra=schema.RETRACTION)
    async def retract(request: Request) -> Response:
        """Take back the labels of one sample time, or only that of one target."""
        return await reply(lambda: service.take(RETRACTIONS, _sample(request, service)))

    @app.get("/health")
    async def health() -> Response:
        """The verdict, the recent errors beside the baselines', and the counts."""
        return await asyncio.to_thread(_json, await watch.health())

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """The same for Prometheus."""
        facts = await watch.health()
        text = await asyncio.to_thread(metrics.exposition, facts, service.refusals.copy())
        return Response(text, headers=_HEADERS, media_type=metrics.CONTENT_TYPE)

    @app.get("/view", include_in_schema=False)
    async def view(device: str | None = None) -> Response:
        return await reply(viewer.view, device)

    _add_questions(app, service, reply)
    _add_history(app, service)
    return _Admission(app, service, guard)


def _add_questions(
    app: FastAPI, service: Service, reply: Callable[..., Awaitable[Response]]
) -> None:
    @app.post("/forecast", openapi_extra=schema.FORECAST)
    async def forecast(request: Request) -> Response:
        """The target some time after the last row, with the inputs held or changed."""
        return await reply(questions.forecast, service, await _body(request), _query(request))

    @app.get("/explain", openapi_extra=schema.EXPLAIN)
    async def explain(request: Request) -> Response:
        """Each input's gain, dead time, lag and share."""
        return await reply(questions.explain, service, _query(request))

    @app.get("/contributions", openapi_extra=schema.CONTRIBUTIONS)
    async def contributions(request: Request) -> Response:
        """Why the prediction has moved since some time, by input and by labels."""
        return await reply(questions.contributions, service, _query(request))


def _add_history(app: FastAPI, service: Service) -> None:
    """These routes only read, each in a thread of its own."""

    @app.get("/answers", openapi_extra=schema.ANSWERS)
    async def answers(request: Request) -> Response:
        """List the answers as they were given, for the rows from one time to another."""
        text = await asyncio.to_thread(past.answers, service, _query(request))
        return Response(text, headers=_HEADERS, media_type="application/json")

    @app.get("/labels", openapi_extra=schema.EDITS)
    async def edits(request: Request) -> Response:
        """List the labels of the samples from one time to another, each with its edits."""
        return await asyncio.to_thread(lambda: _json(past.labels(service, _query(request))))

    @app.get("/chart", include_in_schema=False)
    async def chart(
        device: str = "",
        target: str | None = None,
        start: float = -math.inf,
        end: float = math.inf,
        buckets: int = 1000,
    ) -> Response:
        given = service, Stretch(start, end, device), target, buckets
        return await asyncio.to_thread(lambda: _json(past.chart(*given)))

    @app.get("/results", include_in_schema=False)
    async def results(
        device: str = "",
        target: str | None = None,
        start: float = -math.inf,
        end: float = math.inf,
        most: int = 10,
    ) -> Response:
        given = service, Stretch(start, end, device), target, most
        return await asyncio.to_thread(lambda: _json(samples.results(*given)))

    @app.get("/sample", include_in_schema=False)
    async def sample(t: float, device: str = "", target: str | None = None) -> Response:
        return await asyncio.to_thread(lambda: _json(samples.sample(service, device, target, t)))


class _HealthCheck:
    """The health, or the last that is known if the model is busy. One look waits at a time."""

    def __init__(self, service: Service, worker: Executor) -> None:
        self._service, self._worker = service, worker
        self._look: Future[Facts] | None = None

    async def health(self) -> Facts:
        if self._look is None or self._look.done():
            self._look = self._worker.submit(self._service.health)
        try:
            return await asyncio.to_thread(self._look.result, limits.BUSY)
        except TimeoutError:
            return self._service.last_health()


class _Admission:
    """Every request passes it. The page holds no data, and is also how a token is asked for."""

    def __init__(self, app: ASGIApp, service: Service, guard: Guard) -> None:
        self._app, self._service, self._guard = app, service, guard
        self._page, self._policy = whole_page()
        self._inside = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            page = self._admitted(scope)
        except RefusalError as refusal:
            page = _refused(self._service, refusal)
        if page:
            return await page(scope, receive, send)
        if scope["method"] == "HEAD":  # the server, which has the first scope, leaves the body out
            scope = {**scope, "method": "GET"}
        self._inside += 1
        try:
            return await self._app(scope, receive, send)
        finally:
            self._inside -= 1

    def _admitted(self, scope: Scope) -> Response | None:
        headers, writing = Headers(scope=scope), scope["method"] not in ("GET", "HEAD")
        self._guard.check_place(headers, writing)
        if scope["path"] == "/" and not writing:
            status = HTTPStatus.OK if self._guard.has_token(headers) else HTTPStatus.UNAUTHORIZED
            return Response(self._page, status, self._policy | headers_of(status), "text/html")
        self._guard.check_token(headers)
        if self._inside >= limits.WAITING:
            cause = f"{limits.WAITING} requests are waiting already; try again"
            raise RefusalError(cause, status=HTTPStatus.SERVICE_UNAVAILABLE)
        return None


async def _body(request: Request) -> bytes:
    parts, size = [], 0
    packings = re.findall(r"\w+", request.headers.get("content-encoding", "").lower())
    if others := _OTHER_PACKINGS.intersection(packings):
        cause = f"Content-Encoding {min(others)} is not taken; send the body plain, or with gzip"
        raise RefusalError(cause, status=HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
    if int(request.headers.get("content-length", 0)) > limits.BODY:
        raise limits.too_large("bytes", limits.BODY)
    try:
        async with asyncio.timeout(limits.BODY_TIMEOUT):
            async for part in request.stream():
                parts.append(part)
                if (size := size + len(part)) > limits.BODY:
                    raise limits.too_large("bytes", limits.BODY)
    except (TimeoutError, ClientDisconnect):
        cause = f"the whole body did not arrive within {limits.BODY_TIMEOUT:g} seconds"
        raise RefusalError(cause, status=HTTPStatus.REQUEST_TIMEOUT) from None
    body = b"".join(parts)
    return await asyncio.to_thread(_unpacked, body) if body.startswith(b"\x1f\x8b") else body


def _unpacked(packed: bytes) -> bytes:
    """No more is unpacked than the limit allows."""
    try:
        with gzip.open(io.BytesIO(packed)) as file:
            body = file.read(limits.BODY + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise RefusalError(f"the gzip data is damaged ({error})") from None
    if len(body) > limits.BODY:
        raise limits.too_large("unpacked bytes", limits.BODY)
    return body


def _query(request: Request) -> dict[str, str]:
    """With its times as a row's time would come."""
    query = dict(request.query_params)
    for name in query.keys() & {"start", "end", "since"}:
        time = _LOST_PLUS.sub(r"\1+", query[name])
        query[name] = Number(time) if _NUMBER.fullmatch(time) and not time.isdigit() else time
    return query


def _sample(request: Request, service: Service) -> bytes:
    """A query as the object that names a sample."""
    query = request.query_params
    if len(query.getlist("time")) != 1:
        raise RefusalError("give the sample's time once, as in /labels?time=...")
    time = _LOST_PLUS.sub(r"\1+", query["time"])
    cells = {name: json.dumps(value) for name, value in query.items() if name != "time"}
    cells[service.time_key] = time if _NUMBER.fullmatch(time) else json.dumps(time)
    return f"{{{', '.join(f'{json.dumps(x)}: {cell}' for x, cell in cells.items())}}}".encode()


def _json(value: Any, status: HTTPStatus = HTTPStatus.OK) -> Response:
    text = json.dumps(value, allow_nan=False, separators=(",", ":"))
    return Response(text, status, headers_of(status), "application/json")


def headers_of(status: HTTPStatus) -> dict[str, str]:
    return _HEADERS | _OF_STATUS.get(status, {})


def _refused(service: Service, refusal: RefusalError) -> Response:
    service.refusals[refusal.status.value] += 1
    return _json(refusal.plain(), refusal.status)
