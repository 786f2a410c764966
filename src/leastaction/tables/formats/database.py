"""A database's server, which is asked through SQLAlchemy and is never written to."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leastaction import extras
from leastaction.errors import InputError
from leastaction.options import secret
from leastaction.tables.place import Place, printable

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

_URL = re.compile(r"[a-z][\w+]+://", re.IGNORECASE)
_SECRET = re.compile(r"(password|passwd|pwd|secret|token)\s*=", re.IGNORECASE)
_SELECT = re.compile(r"(?is)(?:\s|\(|--[^\n]*\n|/\*.*?\*/)*+(select|with|table|values)\b")
_READ_ONLY = dict.fromkeys(
    ["postgresql", "mysql", "mariadb", "oracle"], "SET TRANSACTION READ ONLY"
)
# Refused on a server that is not known to refuse every write in such a transaction.
_WRITES = re.compile(
    r"(?<![a-z_])(into|insert|update|delete|merge|create|alter|drop|truncate|grant|revoke|deny|"
    r"exec|execute|call|commit|backup|restore|dbcc|kill|shutdown|set|use)\b",
    re.IGNORECASE,
)


def is_url(table: object) -> bool:
    return isinstance(table, str) and bool(_URL.match(table))


def located(text: str, password_file: Path | None) -> "Database | Path":
    """What a URL names, which for SQLite is a file. No message repeats the text."""
    try:
        from sqlalchemy import make_url
        from sqlalchemy.exc import ArgumentError, NoSuchModuleError
    except ImportError as error:
        raise InputError(extras.advice("sql", "a database's URL")) from error
    try:
        url = make_url(re.sub("^postgres://", "postgresql://", text))
        url.get_dialect()
    except NoSuchModuleError:
        cause = f"no kind of database is called {text.partition(':')[0]!r}"
        raise InputError(f"{cause}; if the URL is that of a file, download it first") from None
    except (ArgumentError, ValueError):
        example = "postgresql://USER@HOST:5432/DATABASE"
        raise InputError(f"the database's URL cannot be read; write it as {example}") from None
    if url.password is not None or any(_SECRET.search(f"{x}={y}") for x, y in url.query.items()):
        raise InputError(
            "the database's URL holds a password, which other users of this computer could see; "
            "take it out, and give --password-file"
        )
    if url.get_backend_name() == "sqlite":
        return Path(url.database or "?")
    return Database(url, password_file)


@dataclass(frozen=True)
class Database:
    """It keeps no password and no connection, so it can be asked again at any time."""

    url: "URL"
    password_file: Path | None

    @property
    def name(self) -> str:
        return printable(self.url.set(query={}).render_as_string())

    @property
    def account(self) -> object:
        """Whose the password is."""
        return self.url.username, self.url.host, self.url.port, self.url.query

    def rows(self, table: str | None, query: str | None, cells: int) -> Iterator[Sequence[Any]]:
        """The columns' names, and then the rows in lists of about so many cells."""
        if table is None:
            query = self._checked(query)
        with self._connected() as connection:
            if table is not None:
                quote = connection.dialect.identifier_preparer.quote
                query = "SELECT * FROM " + ".".join(map(quote, table.split(".")))
            streaming = {"stream_results": True, "no_parameters": True}
            with connection.exec_driver_sql(query or "", execution_options=streaming) as result:
                yield (names := list(result.keys()))
                yield from result.partitions(max(1, cells // max(1, len(names))))

    def _checked(self, query: str | None) -> str:
        """A second statement could end the transaction that keeps the first from writing."""
        place = Place(self.name)
        if query is None:
            raise place.error(
                "give --query or --table; beside a FILE that has those, --labels-query"
            )
        query = query.rstrip("; \t\r\n")
        if ";" in query or not _SELECT.match(query):
            raise place.error(
                "--query takes one SELECT statement with no ; in it, as it may only read"
            )
        if self.url.get_backend_name() != "postgresql" and (word := _WRITES.search(query)):
            raise place.error(f"--query may only read, so it cannot have the word {word[0]!r}")
        return query

    @contextmanager
    def _connected(self) -> Iterator["Connection"]:
        """In a transaction that is read-only if the server has such, and is never committed."""
        from sqlalchemy import NullPool, create_engine, exc

        password, place = secret(self.password_file, "--password-file"), Place(self.name)
        try:
            engine = create_engine(self.url.set(password=password), poolclass=NullPool)
            with engine.connect() as connection:
                if statement := _READ_ONLY.get(engine.name):
                    connection.exec_driver_sql(statement)
                yield connection
        except ImportError as error:
            raise place.error(f"its driver is not installed ({error})") from None
        except exc.SQLAlchemyError as error:
            said = str(getattr(error, "orig", error))
            said = (said.replace(password, "***") if password else said).strip().partition("\n")[0]
            advice = "; see --password-file" * ("password" in said.lower())
            raise place.error(f"cannot read it ({printable(said)}){advice}") from None
