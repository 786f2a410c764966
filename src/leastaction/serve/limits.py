"""What the service will not take, and how it says so."""

from http import HTTPStatus
from typing import Any

from leastaction.errors import DivergenceError, InputError
from leastaction.tables.place import Place

BODY = 8 * 2**20  # bytes of one request or message
ROWS = 10_000  # rows in one request
LABELS = 1000  # labels in one request
CORRECTIONS = 50  # corrections or retractions in one request, as each makes the model replay
CLASSES = 20  # new classes in one request, as the model grows for each
READING = 4096  # bytes of one tag's message
NAME = 200  # characters in the name of a device or a user
LISTED = 1_000_000  # answers in one reply from the history
WAITING = 64  # requests that may wait for the model
BODY_TIMEOUT = 30.0  # seconds for which a request's body is waited for
BUSY = 2.0  # seconds for which a look at the health waits for the model

CONFIRMATION = "time_is_right"  # the key with which a client says that a leap of time is real
HOW_TO_CONFIRM = f'if that is right, send it once more with "{CONFIRMATION}": true'

REQUEST = "request"  # what stands for a file's name in the errors of tables and seats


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
    def of(cls, error: InputError | DivergenceError) -> "RefusalError":
        """From the library's own error, to which a request is a file and its rows are lines."""
        place = error.place
        if not (isinstance(place, Place) and place.file == REQUEST):
            return cls(error.cause if place is None else str(error))
        column = "" if place.column is None else f"column {place.column!r}: "
        return cls(column + error.cause, place.line)

    def plain(self) -> dict[str, object]:
        return {"detail": str(self), "row": self.row}


def take_confirmation(objects: list[dict[str, Any]]) -> bool:
    """Whether any of them confirms the times. The key is removed, as it is no column."""
    return "True" in [each.pop(CONFIRMATION, None) for each in objects]


def too_large(what: str, limit: int) -> RefusalError:
    cause = f"the limit is {limit:,} {what} at a time"
    return RefusalError(cause, status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
