"""Several sensors at one address: each has its routes under /NAME/, and / lists them."""

import asyncio
from concurrent.futures import wait
from http import HTTPStatus
from importlib.resources import files
from secrets import token_urlsafe
from urllib.parse import quote

from jinja2 import Template
from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from leastaction.monitor.checkup import VERDICTS, Facts
from leastaction.serve import limits
from leastaction.serve.limits import RefusalError
from leastaction.serve.station import Station
from leastaction.serve.web.guard import Guard
from leastaction.serve.web.routes import application, headers_of

_VERDICTS = *VERDICTS, "failed"
_POLICY = (
    "default-src 'none'; style-src 'nonce-{0}'; script-src 'nonce-{0}'; connect-src 'self'; "
    "img-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
)


class Overview:
    """A sensor that is alone has its routes at the top too."""

    def __init__(self, stations: list[Station], guard: Guard) -> None:
        self._stations, self._guard = {each.name: each for each in stations}, guard
        self._apps = {
            x.name: application(x.service, guard, x.worker, x.name if stations[1:] else "")
            for x in stations
        }
        page = files(__package__).joinpath("overview.html").read_text("utf-8")
        self._page = Template(page, autoescape=True)
        self._page.globals["readable"] = _readable

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name, slash, rest = scope["path"][1:].partition("/")
        station = self._stations.get(name) if slash else None
        if station and not station.failure:
            return await self._apps[name]({**scope, "path": f"/{rest}"}, receive, send)
        if len(self._apps) == 1:
            return await next(iter(self._apps.values()))(scope, receive, send)
        try:
            response = await self._own(scope, station)
        except RefusalError as refusal:
            response = JSONResponse(refusal.plain(), refusal.status)
        response.headers.update(headers_of(HTTPStatus(response.status_code)))
        return await response(scope, receive, send)

    async def _own(self, scope: Scope, failed: Station | None) -> Response:
        headers, path = Headers(scope=scope), scope["path"]
        reading = scope["method"] in ("GET", "HEAD")
        self._guard.check_place(headers, not reading)
        admitted = self._guard.has_token(headers)
        if reading and path == "/" and "application/json" not in headers.get("accept", ""):
            nonce, sensors = token_urlsafe(), await self._healths() if admitted else None
            status = HTTPStatus.OK if admitted else HTTPStatus.UNAUTHORIZED
            policy = {"Content-Security-Policy": _POLICY.format(nonce)}
            return HTMLResponse(self._page.render(sensors=sensors, nonce=nonce), status, policy)
        self._guard.check_token(headers)
        if failed:
            cause = f"this sensor is not served: {failed.failure}"
            raise RefusalError(cause, status=HTTPStatus.SERVICE_UNAVAILABLE)
        if reading and path in ("/", "/health"):
            sensors = await self._healths()
            verdict = next(iter(sensors.values()))["verdict"]
            return JSONResponse({"verdict": verdict, "sensors": sensors})
        if path[1:] in self._stations:
            return RedirectResponse(f"{quote(path[1:])}/")
        cause = "each sensor has its routes under /NAME/, and / lists them"
        raise RefusalError(cause, status=HTTPStatus.NOT_FOUND)

    async def _healths(self) -> dict[str, Facts]:
        """From the worst. A sensor that is busy gives the last that is known."""
        served = {name: x for name, x in self._stations.items() if not x.failure}
        looks = {name: x.worker.submit(x.service.health) for name, x in served.items()}
        await asyncio.to_thread(wait, looks.values(), limits.BUSY)
        found: dict[str, Facts] = {}
        for name, station in self._stations.items():
            look = looks.get(name)
            if failure := look.exception() if look and look.done() else station.failure:
                found[name] = {"verdict": "failed", "concerns": [str(failure)]}
            elif look:
                look.cancel()
                found[name] = station.service.last_health()
        return dict(sorted(found.items(), key=lambda x: -_VERDICTS.index(x[1]["verdict"])))


def _readable(time: str | float | None) -> str:
    """A date names its zone, as on a sensor's own page."""
    if not isinstance(time, str):
        return "" if time is None else str(time)
    date = time.replace("T", " ")
    return f"{date[:-1]} UTC" if date.endswith("Z") else f"{date} plant time"
