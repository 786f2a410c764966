"""What the routes take and give, for /openapi.json."""

from typing import Any

from leastaction.models.answers import STATUSES
from leastaction.serve import limits

_TIME = {"type": ["string", "number"]}
_NUMBER = {"type": ["number", "null"]}
_TEXT = {"type": ["string", "null"]}
_CELL = {"type": ["number", "string", "boolean", "null"]}
_REFUSAL = {
    "type": "object",
    "properties": {"detail": {"type": "string"}, "row": {"type": ["integer", "null"]}},
}
_REFUSALS = {
    401: "The token is missing or wrong.",
    403: "The request is for another host, or from another site's page.",
    413: "The request is past a limit.",
    415: "The body is packed with something other than gzip.",
    422: "A row is bad, and nothing has changed. `row` counts from 0.",
    503: "Too many requests are waiting.",
    507: "The request cannot be stored, and nothing has changed.",
}


def with_token(document: dict[str, Any], needed: bool) -> dict[str, Any]:
    """The whole schema with the bearer scheme. The empty requirement makes that optional."""
    schemes = {"securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}}
    security: list[dict[str, Any]] = [{"bearer": []}] if needed else [{}, {"bearer": []}]
    return document | {"components": document.get("components", {}) | schemes, "security": security}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _objects(properties: dict[str, Any], most: int) -> dict[str, Any]:
    each = {"type": "object", "properties": properties, "additionalProperties": _CELL}
    return _json({"type": "array", "items": each, "maxItems": most})


def _responses(about: str, given: dict[str, Any]) -> dict[str, Any]:
    refusals = {str(x): {"description": text, **_json(_REFUSAL)} for x, text in _REFUSALS.items()}
    return {"200": {"description": about, **given}} | refusals


_ANSWER = {
    "time": _TIME,
    "prediction": {"type": ["number", "string", "null"]},
    "lower": _NUMBER,
    "upper": _NUMBER,
    **dict.fromkeys(["p_off_spec", "ahead", "ahead_lower", "ahead_upper"], _NUMBER),
    "status": {"enum": list(STATUSES)},
    "reason": {"type": "string"},
}
_OUTCOMES = _responses(
    "What became of each label.",
    _objects(
        {
            "time": _TIME,
            "outcome": {
                "enum": [
                    "learned",
                    "doubted",
                    "waiting",
                    "replaced",
                    "retracted",
                    "stopped",
                    "too_old",
                    "missed",
                ]
            },
        },
        limits.LABELS,
    ),
)
_LABEL = {"time": _TIME, "weight": _NUMBER, "window": {"type": ["number", "string", "null"]}}
_LABEL |= {"user": _TEXT}
_TERMS = {"value": _CELL, "weight": _NUMBER, "window": _NUMBER}
_EDIT = {"what": _TEXT, **_TERMS, "when": _TEXT, "user": _TEXT}
_EDITS = {"type": "array", "items": {"type": "object", "properties": _EDIT}}
_LISTED = {"time": _TIME, "target": _TEXT, **_TERMS, "outcome": _TEXT, "edits": _EDITS}
_NEEDED = "time", "since"


def _query(*names: str) -> list[dict[str, Any]]:
    return [
        {"name": name, "in": "query", "required": name in _NEEDED, "schema": {"type": "string"}}
        for name in names
    ]


ANSWERS = {
    "parameters": _query("start", "end", "device"),
    "responses": _responses("The answers, by time.", _objects(_ANSWER, limits.LISTED)),
}
EDITS = {
    "parameters": _query("start", "end", "device", "learned"),
    "responses": _responses("The labels, by time.", _objects(_LISTED, limits.LISTED)),
}
ROWS = {
    "requestBody": {"required": True, **_objects({}, limits.ROWS)},
    "responses": _responses("An answer for each row.", _objects(_ANSWER, limits.ROWS)),
}
LABELS = {
    "requestBody": {"required": True, **_objects(_LABEL, limits.LABELS)},
    "responses": _OUTCOMES,
}
RETRACTION = {
    "parameters": _query("time", "device", "target", "user"),
    "responses": _OUTCOMES | {"404": {"description": "There is no such label.", **_json(_REFUSAL)}},
}
_ASKED = {
    "horizon": _TIME,
    "changes": {"type": "object", "additionalProperties": {"type": "number"}},
    "level": {"type": "number"},
    "device": _TIME,
}
_FORECAST = {name: _ANSWER[name] for name in ("prediction", "lower", "upper", "status", "reason")}
FORECAST = {
    "requestBody": {
        "required": True,
        **_json({"type": "object", "properties": _ASKED, "required": ["horizon"]}),
    },
    "responses": _responses("The forecast.", _json({"type": "object", "properties": _FORECAST})),
}
EXPLAIN = {
    "parameters": _query("device"),
    "responses": _responses("Figures by input, or first by target.", _json({"type": "object"})),
}
CONTRIBUTIONS = {
    "parameters": _query("since", "device"),
    "responses": _responses("Parts by input, or first by target.", _json({"type": "object"})),
}
