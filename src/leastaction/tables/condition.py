"""The text of --valid-when as a tree of comparisons. It is parsed, and never run as code."""

import math
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from leastaction.errors import InputError
from leastaction.tables.place import quoted

LONGEST = 2000  # characters
DEEPEST = 20  # parentheses and nots, one inside another

_WORD = r"[^\s()<>=!≤≥≠&|,`'\"]+"
_TOKEN = re.compile(
    r"(?P<name>`(?:[^`]|``)*`)|(?P<text>'(?:[^']|'')*'|\"(?:[^\"]|\"\")*\")"
    rf"|(?P<sign>[<>=!≤≥≠]+)|(?P<word>{_WORD})|(?P<mark>\S)"
)
_NUMBER = re.compile(r"[-+]? ?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_SIGNS = {sign: sign for sign in ("<", "<=", ">", ">=", "=", "!=")}
_SIGNS |= {"==": "=", "<>": "!=", "≤": "<=", "≥": ">=", "≠": "!="}
_TRUTH = {"true": 1.0, "false": 0.0}
_ADVICE = {
    "&": "write and",
    "|": "write or",
    "!": "write not",
    "=>": "write >=",
    "=<": "write <=",
    ",": "write a number as in 1234.5, whatever the file's decimal mark, and join with and",
    **dict.fromkeys("`'\"", "this quote is never closed"),
}
BACKTICKS = "a name with brackets or other signs goes between backticks, as in `flow (t/h)`"


class Name(NamedTuple):
    """A column, as the condition spells it."""

    text: str


Operand = Name | float | str


class Comparison(NamedTuple):
    left: Operand
    sign: str
    right: Operand

    @property
    def names(self) -> list[str]:
        return [side.text for side in (self.left, self.right) if isinstance(side, Name)]

    @property
    def of_numbers(self) -> bool:
        """Whether its columns must hold numbers."""
        return self.sign not in ("=", "!=") or float in (type(self.left), type(self.right))


class Clause(NamedTuple):
    word: str  # and, or, not
    parts: tuple["Clause | Comparison", ...]


Condition = Clause | Comparison


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


@lru_cache(maxsize=16)
def parse(text: str) -> Condition:
    """`not` binds more tightly than `and`, and that more tightly than `or`."""
    if len(text) > LONGEST:
        raise InputError(f"--valid-when has {len(text):,} characters, and the limit is {LONGEST:,}")
    return _Parser(text).whole()


def comparisons(condition: Condition) -> Iterator[Comparison]:
    if isinstance(condition, Comparison):
        yield condition
    else:
        for part in condition.parts:
            yield from comparisons(part)


def names(text: str | None, of_numbers: bool = False) -> list[str]:
    """The columns of a condition, or only those that must hold numbers."""
    every = () if text is None else comparisons(parse(text))
    return list(dict.fromkeys(x for c in every if c.of_numbers or not of_numbers for x in c.names))


def respelled(condition: Condition, spelling: Callable[[str], str]) -> Condition:
    """The same with other names for its columns."""
    if isinstance(condition, Clause):
        return Clause(condition.word, tuple(respelled(x, spelling) for x in condition.parts))
    left, sign, right = condition
    left, right = (Name(spelling(x.text)) if isinstance(x, Name) else x for x in (left, right))
    return Comparison(left, sign, right)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._ahead = [_Token("end", "", len(text)), *reversed(list(self._tokens()))]

    def whole(self) -> Condition:
        condition = self._either(0)
        if self._next.kind != "end":
            unopened = self._next.kind == ")"
            raise self._error("this ) closes nothing" if unopened else "expected and or or")
        return condition

    def _tokens(self) -> Iterator[_Token]:
        for match in _TOKEN.finditer(self._text):
            token = _Token(match.lastgroup or "", match[0], match.start())
            if token.text.lower() in ("and", "or", "not", "(", ")"):
                token = token._replace(kind=token.text.lower())
            elif token.kind == "mark" or (token.kind == "sign" and token.text not in _SIGNS):
                raise self._error(_ADVICE.get(token.text, "compare with < <= > >= = or !="), token)
            yield token

    @property
    def _next(self) -> _Token:
        return self._ahead[-1]

    def _takes(self, kind: str) -> bool:
        return self._next.kind == kind and bool(self._ahead.pop())

    def _either(self, depth: int) -> Condition:
        return self._series("or", lambda: self._series("and", lambda: self._single(depth)))

    def _series(self, word: str, part: Callable[[], Condition]) -> Condition:
        parts = [part()]
        while self._takes(word):
            parts.append(part())
        return Clause(word, tuple(parts)) if len(parts) > 1 else parts[0]

    def _single(self, depth: int) -> Condition:
        first = self._next
        if depth > DEEPEST:
            raise self._error(f"parentheses and nots may be {DEEPEST} deep at most")
        if self._takes("not"):
            return Clause("not", (self._single(depth + 1),))
        if not self._takes("("):
            return self._chain()
        inner = self._either(depth + 1)
        if self._next.kind == "end":
            raise self._error("this ( is never closed", first)
        if not self._takes(")"):
            raise self._error("expected and, or, or )")
        return inner

    def _chain(self) -> Condition:
        """One comparison, or several that share their ends, as in `10 < feed < 90`."""
        first, sides, signs = self._next, [self._operand()], []
        while self._next.kind == "sign":
            signs.append(_SIGNS[self._ahead.pop().text])
            sides.append(self._operand())
        if self._next.kind == "(":
            raise self._error(f"there are no functions; {BACKTICKS}")
        if not signs:
            advice = "as in feed > 10, state = 'run' or pump = true"
            raise self._error(f"expected a comparison, {advice}", first)
        parts = [Comparison(a, x, b) for (a, b), x in zip(pairwise(sides), signs, strict=True)]
        for part in parts:
            advice = "a column's name goes between backticks, and not quotes"
            if not part.names:
                raise self._error(f"a comparison needs a column; {advice}", first)
            if part.of_numbers and str in (type(part.left), type(part.right)):
                raise self._error(f"text takes only = or !=; {advice}", first)
        return Clause("and", tuple(parts)) if len(parts) > 1 else parts[0]

    def _operand(self) -> Operand:
        first = last = self._next
        if self._takes("name") or self._takes("text"):
            quote = first.text[0]
            inner = first.text[1:-1].replace(2 * quote, quote)
            return Name(inner) if first.kind == "name" else inner
        if first.kind != "word":
            raise self._error("expected a column, a number or text in quotes")
        while self._next.kind == "word":
            last = self._ahead.pop()
        words = self._text[first.start : last.start + len(last.text)]
        if not _NUMBER.fullmatch(digits := words.replace("−", "-")):
            return _TRUTH.get(words.lower(), Name(words))
        if math.isinf(value := float(digits.replace(" ", ""))):
            raise self._error("this number is too large", first)
        return value

    def _error(self, cause: str, token: _Token | None = None) -> InputError:
        rest = self._text[(token or self._next).start :]
        where = f"at {quoted(rest)}" if rest else f"at the end of {quoted(self._text)}"
        return InputError(f"--valid-when cannot be read {where}: {cause}")
