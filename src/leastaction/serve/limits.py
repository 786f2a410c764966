"""What the service will not take, and how it says so."""

import re
from http import HTTPStatus

from leastaction.errors import InputError

BODY = 8 * 2**20  # bytes of one request or message
ROWS = 10_000  # in one of those
LABELS = 1000  # in one of those
CORRECTIONS = 50  # or retractions among them, as each makes the model learn again
CLASSES = 20  # that are new in one request, as the model grows for each
READING = 4096  # bytes of one tag's message
NAME = 200  # characters in a device's name
WAITING = 64  # requests
PATIENCE = 30.0  # seconds, for a body to arrive
BUSY = 2.0  # seconds for which a look at the health waits for the model

REQUEST = "request"  # what stands for a file's name in the errors of tables and seats

_PLACE = re.compile(rf"{REQUEST}(?:, line (\d+))?(: |, )")


class RefusalError(Exception):
    """Nothing has changed. `row` is the place in the request of the row at fault, from 0."""

    def __init__(
        self,
        cause: str,
        row: int | None = None,
        status: HTTPStatus = HTTPStatus.UNPROCESSABLE_ENTITY,
    ) -> None:
        self.cause, self.row, self.status = cause, row, status
        super().__init__(cause if row is None else f"row {row}: {cause}")

    @classmethod
    def of(cls, error: Exception) -> "RefusalError":
        """From the library's own error, which speaks of a file's lines."""
        text = str(error)
        if place := _PLACE.match(text):
            return cls(text[place.end() :], None if place[1] is None else int(place[1]))
        return cls(error.cause if isinstance(error, InputError) else text)

    def plain(self) -> dict[str, object]:
        return {"detail": str(self), "row": self.row}


def too_large(what: str, limit: int) -> RefusalError:
    cause = f"the limit is {limit:,} {what} at a time"
    return RefusalError(cause, status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
