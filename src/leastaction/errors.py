"""The errors that the library raises."""

import difflib
from collections.abc import Iterable
from typing import Self


class InputError(ValueError):
    """Wrong data or settings. Whatever was being asked of a learner has not been done.

    The message is the `cause`, after the `place` in a file or the `row`, which is the offending
    row's position in the call. Either is None where there is none.
    """

    def __init__(self, cause: str, row: int | None = None, place: object = None) -> None:
        super().__init__(_located(cause, place if row is None else f"row {row}"))
        self.cause, self.row, self.place = cause, row, place

    def at(self, place: object) -> Self:
        """The same fault, at a place in a file."""
        return type(self)(self.cause, None, place)


class BackwardsError(InputError):
    """A row's time is before that of the model's last row."""


class DivergenceError(ArithmeticError):
    """The weights ran away. The learner keeps its last good state.

    `row` counts from the learner's first row, which is 0. It is None in continuous time. If the
    row came from a file, its `place` stands before the message, and `cause` is the message alone.
    """

    def __init__(self, message: str, row: int | None = None, place: object = None) -> None:
        super().__init__(_located(message, place))
        self.cause, self.row, self.place = message, row, place


def _located(cause: str, where: object) -> str:
    return cause if where is None else f"{where}: {cause}"


def suggestion(name: object, known: Iterable[object]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else the choices."""
    choices = {str(choice).casefold(): str(choice) for choice in known}
    nearest = difflib.get_close_matches(str(name).casefold(), choices, n=1)
    if nearest:
        return f"did you mean {choices[nearest[0]]!r}?"
    listed = [repr(choice) for choice in choices.values()]
    return "choose from " + ", ".join(listed[:20]) + (", ..." if len(listed) > 20 else "")
