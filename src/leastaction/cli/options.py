"""From the declared options to Typer's flags. Typer passes on text, and pydantic reads it."""

from collections import Counter
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from leastaction.cli.messages import failures_as_messages
from leastaction.errors import InputError
from leastaction.options import Declaration, Group, Repeatable, Switch, declared, flag
from leastaction.runs.options.known import Assignments, Known
from leastaction.runs.options.run import options_of
from leastaction.runs.options.settings import LIST_KINDS, LawName, ModelOptions

FileArgument = Annotated[
    str,
    Argument(
        metavar="FILE",
        help="CSV, JSON Lines, xlsx, Parquet, SQLite, a folder, a zip or a database's URL; - for "
        "standard input.",
    ),
]
JsonFlag = Annotated[bool, Option("--json", help="Print the summary as JSON.")]


class Subcommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Under their groups' headings, which Typer's plain help leaves out."""
        sections: dict[str, list[Any]] = {title: [] for title in ("Arguments", *Group)}
        for each in self.get_params(ctx):
            record = each.get_help_record(ctx)
            if record and each.param_type_name == "argument":
                sections["Arguments"].append((each.metavar or record[0], record[1]))
            elif record:
                sections[getattr(each, "rich_help_panel", None) or Group.MAIN].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a flag of one value that is given twice, where Typer would keep the last."""
        rest = super().parse_args(ctx, list(args))
        *_, flags = self.make_parser(ctx).parse_args(args)
        with failures_as_messages():
            for each, count in Counter(flags).items():
                if count > 1 and not each.multiple:
                    names = " or ".join([*each.opts, *each.secondary_opts])
                    raise InputError(f"{names} is given {count} times; give it once")
        return rest


def with_declared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the options of the subcommand so named, whose `**given` gets their values.

    In the help they come after the function's own, and before those that follow its `*`.
    """
    own = signature(command).parameters.values()
    parameters = [
        *(each for each in own if each.kind is Parameter.POSITIONAL_OR_KEYWORD),
        *(_parameter(each, command.__name__) for each in options_of(command.__name__)),
        *(each for each in own if each.kind is Parameter.KEYWORD_ONLY),
    ]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def _parameter(option: Declaration, command: str) -> Parameter:
    name, metavar = flag(option.keyword), option.metavar or None
    text = f"{', '.join(option.laws)}: {option.help}" if option.laws else option.help
    kind: Any = str
    if option.kind == Switch:
        kind = bool
    elif option.kind == Switch | None:
        kind, name = bool, f"{name}/{flag('no_' + option.keyword)}"
    elif option.kind in (Repeatable, Repeatable | None, Assignments):
        kind = list[str]
    elif command == "sweep" and _is_swept(option):
        kind, metavar = list[str], "A,B,..."
        if option.kind in LIST_KINDS:
            metavar, text = "LIST", f"{text} Repeat it for more."
        if option.keyword == "law":
            text = f"Any of {', '.join(LawName)}; by default all."
    shown = Option(
        name, metavar=metavar, help=text, show_default=False, rich_help_panel=option.group
    )
    annotation = Annotated[kind | None, shown]
    return Parameter(option.keyword, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _is_swept(option: Declaration) -> bool:
    """What is known of the plant is the same for every setting."""
    return option.keyword in declared(ModelOptions) and option.keyword not in declared(Known)
