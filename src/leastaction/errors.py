"""The errors that the library raises."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Wrong data or settings. Whatever was being asked of a learner has not been done.

    `row` is the offending row's position in the call, where there is one.
    """

    def __init__(self, cause: str, row: int | None = None) -> None:
        super().__init__(cause if row is None else f"row {row}: {cause}")
        self.cause = cause
        self.row = row


class DivergenceError(ArithmeticError):
    """The weights ran away. The learner keeps its last good state.

    `row` counts from the learner's first row, which is 0. It is None in continuous time.
    """

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message)
        self.row = row


def suggestion(name: object, known: Iterable[object]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else the choices."""
    choices = {str(choice).casefold(): str(choice) for choice in known}
    nearest = difflib.get_close_matches(str(name).casefold(), choices, n=1)
    if nearest:
        return f"did you mean {choices[nearest[0]]!r}?"
    listed = [repr(choice) for choice in choices.values()]
    return "choose from " + ", ".join(listed[:20]) + (", ..." if len(listed) > 20 else "")
