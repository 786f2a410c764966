"""The text of --derive and of --valid-when as a tree. It is parsed, and never run as code."""

import math
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from leastaction.errors import InputError, suggestion
from leastaction.tables.place import quoted
from leastaction.tables.spelling import key

LONGEST = 2000  # characters
DEEPEST = 20  # parentheses, functions, powers and nots, one inside another
MOST_SIGNS = 100  # of arithmetic, in one text
MOST_FORMULAS = 200

FUNCTIONS = "log", "exp", "sqrt", "abs", "min", "max", "sind", "cosd", "increase"
COMPARING = "<", "<=", ">", ">=", "=", "!="
BACKTICKS = "a name with brackets or other signs goes between backticks, as in `flow (t/h)`"

_MARKS = r"\s()<>=!≤≥≠&|,`'\""
_DIGITS = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?"
_LETTER = rf"[^{_MARKS}+−*/^-]"
_QUOTED_NAME = r"`(?:[^`]|``)*`"
_TOKEN = (
    rf"(?P<name>{_QUOTED_NAME})|(?P<text>'(?:[^']|'')*'|\"(?:[^\"]|\"\")*\")"
    r"|(?P<sign>[<>=!≤≥≠]+)|(?P<word>%s)|(?P<mark>\*\*|\S)"
)
# In a condition, a sign in the midst of a word is a part of it, as in FI-101.PV.
_TOKENS = {
    "--valid-when": re.compile(_TOKEN % rf"{_LETTER}[^{_MARKS}]*"),
    "--derive": re.compile(_TOKEN % rf"{_DIGITS}(?!{_LETTER})|{_LETTER}+"),
}
_DEFINITION = re.compile(rf"\s*({_QUOTED_NAME}|[^`=<>!,]*)\s*=(.*)", re.DOTALL)
_KEYWORDS = "and", "or", "not", "(", ")", "+", "-", "*", "/", "**", ","
_SIGNS = {sign: sign for sign in COMPARING}
_SIGNS |= {"==": "=", "<>": "!=", "≤": "<=", "≥": ">=", "≠": "!="}
_TRUTH = {"true": 1.0, "false": 0.0}
_ADVICE = {
    "&": "write and",
    "|": "write or",
    "!": "write not",
    "^": "write ** for a power",
    "=>": "write >=",
    "=<": "write <=",
    **dict.fromkeys("`'\"", "this quote is never closed"),
}
_COMMA = "write a number as in 1234.5, whatever the file's decimal mark"
_QUOTES = "a column's name goes between backticks, and not quotes"


class Name(NamedTuple):
    """A column, as the text spells it."""

    text: str


class Operation(NamedTuple):
    word: str  # a function, a sign of arithmetic or of comparison, or one of and, or, not
    parts: tuple["Tree", ...]


Tree = Operation | Name | float | str


class Formula(NamedTuple):
    name: str
    tree: Tree


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


@lru_cache(maxsize=16)
def condition(text: str) -> Operation:
    """`not` binds more tightly than `and`, and that more tightly than `or`."""
    return _Parser(text, "--valid-when").condition()


@lru_cache(maxsize=2 * MOST_FORMULAS)
def formula(text: str) -> Formula:
    """From `NAME = FORMULA`."""
    match = _DEFINITION.fullmatch(text[:LONGEST])
    name = match[1].strip() if match else ""
    name = _unquoted(name) if name.startswith("`") else name
    if not (match and key(name) and name.isprintable()):
        example = "'ratio = steam / feed'"
        raise InputError(
            f"--derive takes a name and a formula, as in {example}, not {quoted(text)}"
        )
    tree = _Parser(text, "--derive", match.start(2)).value()
    if not names(tree):
        raise InputError(f"--derive {quoted(text)} names no column, so it would never change")
    return Formula(name, tree)


@lru_cache(maxsize=16)
def check_formulas(texts: tuple[str, ...]) -> None:
    """Each has its own name, and may use only those before it."""
    if len(texts) > MOST_FORMULAS:
        raise InputError(f"--derive has {len(texts):,} formulas, and the limit is {MOST_FORMULAS}")
    formulas = list(map(formula, texts))
    keys = [key(each.name) for each in formulas]
    for k, (name, tree) in enumerate(formulas):
        if keys[k] in keys[:k]:
            raise InputError(f"--derive makes {name!r} twice")
        if early := [x for x in names(tree) if key(x) in keys[k:]]:
            raise InputError(
                f"--derive uses {early[0]!r} before it is made; give a formula a name that no "
                "column has, and put it before those that use it"
            )


def nodes(tree: Tree) -> Iterator[Tree]:
    yield tree
    for part in tree.parts if isinstance(tree, Operation) else ():
        yield from nodes(part)


def names(tree: Tree) -> list[str]:
    return list(dict.fromkeys(x.text for x in nodes(tree) if isinstance(x, Name)))


def is_of_numbers(part: Tree) -> bool:
    """Whether it is a comparison whose columns must hold numbers."""
    if not (isinstance(part, Operation) and part.word in COMPARING):
        return False
    computed = any(isinstance(x, float | Operation) for x in part.parts)
    return part.word not in ("=", "!=") or (computed and "" not in part.parts)


def spelled(tree: Tree) -> str:
    """One text for all the ways of writing it."""
    if isinstance(tree, Operation):
        return f"{tree.word}({', '.join(map(spelled, tree.parts))})"
    return f"`{key(tree.text)}`" if isinstance(tree, Name) else repr(tree)


def renamed(text: str, option: str, new: Callable[[str], str | None]) -> str:
    """A formula or a condition, with those names changed for which there is a `new` one."""
    match = _DEFINITION.fullmatch(text) if option == "--derive" else None
    parser = _Parser(text, option, match.start(2) if match else 0)
    parser.value() if match else parser.condition()
    spans = [(*match.span(1), formula(text).name)] if match else []
    for start, end, name in reversed(spans + parser.spans):
        if other := new(name):
            rest = text[start + len(text[start:end].rstrip()) :]
            text = f"{text[:start]}`{other.replace('`', '``')}`{rest}"
    return text


def splits(text: str, column: str) -> bool:
    """Whether a formula has this column's name bare, so that its signs would be arithmetic."""
    if not re.search(r"\w\s*[-+*/]+\s*\w", column):
        return False
    bare = re.sub(_QUOTED_NAME, "`", text).partition("=")[2]
    return bool(re.search(rf"(?<![\w.]){re.escape(key(column))}(?![\w.])", key(bare)))


def _unquoted(text: str) -> str:
    return text[1:-1].replace(2 * text[0], text[0])


def _is_truth(tree: Tree) -> bool:
    return isinstance(tree, Operation) and tree.word in (*COMPARING, "and", "or", "not")


class _Parser:
    """Each rule calls the one that binds more tightly."""

    def __init__(self, text: str, option: str, start: int = 0) -> None:
        if len(text) > LONGEST:
            raise InputError(f"{option} has {len(text):,} characters, and the limit is {LONGEST:,}")
        self._text, self._option = text, option
        self._depth = self._signs = 0
        self.spans: list[tuple[int, int, str]] = []  # where each name stands
        self._ahead = [_Token("end", "", len(text)), *reversed(list(self._tokens(start)))]

    def condition(self) -> Operation:
        tree = self._truth(self._either)
        self._end("expected and or or")
        return tree

    def value(self) -> Tree:
        tree = self._number(self._sum)
        self._end("expected + - * / or **")
        return tree

    def _end(self, expected: str) -> None:
        if self._next.kind != "end":
            raise self._error("this ) closes nothing" if self._next.kind == ")" else expected)

    def _tokens(self, start: int) -> Iterator[_Token]:
        for match in _TOKENS[self._option].finditer(self._text, start):
            token = _Token(match.lastgroup or "", match[0], match.start())
            if (word := token.text.lower().replace("−", "-")) in _KEYWORDS:
                token = token._replace(kind=word)
            elif token.kind == "mark" or (token.kind == "sign" and token.text not in _SIGNS):
                raise self._error(_ADVICE.get(token.text, "compare with < <= > >= = or !="), token)
            yield token

    @property
    def _next(self) -> _Token:
        return self._ahead[-1]

    def _takes(self, kind: str) -> bool:
        return self._next.kind == kind and bool(self._ahead.pop())

    def _truth(self, rule: Callable[[], Tree]) -> Operation:
        first = self._next
        return self._as_truth(rule(), first)

    def _as_truth(self, tree: Tree, first: _Token) -> Operation:
        if not (isinstance(tree, Operation) and _is_truth(tree)):
            advice = "as in feed > 10, state = 'run' or pump = true"
            raise self._error(f"expected a comparison, {advice}", first)
        return tree

    def _number(self, rule: Callable[[], Tree]) -> Tree:
        first = self._next
        return self._as_number(rule(), first)

    def _as_number(self, tree: Tree, first: _Token) -> Tree:
        if isinstance(tree, str):
            raise self._error(f"text takes only = or !=; {_QUOTES}", first)
        if _is_truth(tree):
            raise self._error("a comparison is no number", first)
        return tree

    def _inside(self, rule: Callable[[], Tree]) -> Tree:
        self._depth += 1
        if self._depth > DEEPEST:
            raise self._error(f"parentheses, powers and nots may be {DEEPEST} deep at most")
        tree = rule()
        self._depth -= 1
        return tree

    def _either(self) -> Tree:
        return self._clause("or", lambda: self._clause("and", self._negation))

    def _clause(self, word: str, rule: Callable[[], Tree]) -> Tree:
        first, parts = self._next, [rule()]
        while self._takes(word):
            self._as_truth(parts[0], first)
            parts.append(self._truth(rule))
        return Operation(word, tuple(parts)) if parts[1:] else parts[0]

    def _negation(self) -> Tree:
        if self._takes("not"):
            return Operation("not", (self._truth(lambda: self._inside(self._negation)),))
        return self._chain()

    def _chain(self) -> Tree:
        """One comparison, or several that share their ends, as in `10 < feed < 90`."""
        first, sides, signs = self._next, [self._sum()], []
        while self._next.kind == "sign":
            signs.append(_SIGNS[self._ahead.pop().text])
            sides.append(self._sum())
        parts = [Operation(x, pair) for x, pair in zip(signs, pairwise(sides), strict=True)]
        for part in parts:
            if not names(part):
                raise self._error(f"a comparison needs a column; {_QUOTES}", first)
            for side in part.parts if is_of_numbers(part) else ():
                self._as_number(side, first)
        return Operation("and", tuple(parts)) if parts[1:] else (parts or sides)[0]

    def _sum(self) -> Tree:
        return self._series(("+", "-"), lambda: self._series(("*", "/"), self._signed))

    def _series(self, signs: tuple[str, ...], rule: Callable[[], Tree]) -> Tree:
        first, tree = self._next, rule()
        while self._next.kind in signs:
            self._signs += 1
            if self._signs > MOST_SIGNS:
                raise self._error(f"the limit is {MOST_SIGNS} signs of arithmetic")
            sign = self._ahead.pop().kind
            tree = Operation(sign, (self._as_number(tree, first), self._number(rule)))
        return tree

    def _signed(self) -> Tree:
        """As in Python, `-a ** 2` is negative, and `a ** b ** c` is `a ** (b ** c)`."""

        def rest() -> Tree:
            return self._number(lambda: self._inside(self._signed))

        if self._takes("+"):
            return rest()
        if self._takes("-"):
            tree = rest()
            return -tree if isinstance(tree, float) else Operation("*", (-1.0, tree))
        first, tree = self._next, self._operand()
        return (
            Operation("**", (self._as_number(tree, first), rest())) if self._takes("**") else tree
        )

    def _operand(self) -> Tree:
        first, tree = self._next, self._bare_operand()
        if isinstance(tree, Name) and first.kind != "(":
            self.spans.append((first.start, self._next.start, tree.text))
        return tree

    def _bare_operand(self) -> Tree:
        first = last = self._next
        if self._takes("("):
            return self._closed(self._inside(self._either), first)
        if self._takes("name") or self._takes("text"):
            return Name(_unquoted(first.text)) if first.kind == "name" else _unquoted(first.text)
        if first.kind != "word":
            raise self._error("expected a column, a number or text in quotes")
        while self._next.kind == "word":
            last = self._ahead.pop()
        words = self._text[first.start : last.start + len(last.text)]
        if self._next.kind == "(":
            return self._call(words.lower(), first)
        if not re.fullmatch(_DIGITS, words):
            return _TRUTH.get(words.lower(), Name(words))
        if math.isinf(value := float(words.replace("−", "-"))):
            raise self._error("this number is too large", first)
        return value

    def _call(self, word: str, first: _Token) -> Tree:
        if word not in FUNCTIONS:
            cause = f"there is no function {quoted(word)}; {suggestion(word, FUNCTIONS)}"
            raise self._error(f"{cause} ({BACKTICKS})", first)
        opening, parts, several = self._ahead.pop(), list[Tree](), word in ("min", "max")
        while not parts or (several and self._takes(",")):
            parts.append(self._number(lambda: self._inside(self._sum)))
        if self._next.kind == "," or (several and not parts[1:]):
            raise self._error(
                f"{word} takes {'two values or more' if several else 'one value'}", first
            )
        return self._closed(Operation(word, tuple(parts)), opening)

    def _closed(self, tree: Tree, opening: _Token) -> Tree:
        if self._next.kind == "end":
            raise self._error("this ( is never closed", opening)
        if not self._takes(")"):
            raise self._error("expected )")
        return tree

    def _error(self, cause: str, token: _Token | None = None) -> InputError:
        token = token or self._next
        rest = self._text[token.start :]
        where = f"at {quoted(rest)}" if rest else f"at the end of {quoted(self._text)}"
        cause = _COMMA if token.kind == "," else cause
        return InputError(f"{self._option} cannot be read {where}: {cause}")
