"""`leastaction serve`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints
from urllib.parse import quote

from typer import Argument, BadParameter, Context, Option

from leastaction import extras
from leastaction.cli.messages import failures_as_messages, notices
from leastaction.cli.options import with_declared_options
from leastaction.errors import InputError, suggestion
from leastaction.options import declared, flag, secret
from leastaction.runs.options.known import Known, assignments

if TYPE_CHECKING:
    from leastaction.serve.plant import Plant
    from leastaction.serve.settings import SensorSettings
    from leastaction.serve.station import Station

_Flags = dict[str, Any]

_OF_PROCESS = "host", "port", "token_file", "allow_host"  # the other flags are a sensor's


@with_declared_options
def serve(
    ctx: Context,
    settings: Annotated[
        Path | None,
        Argument(metavar="[PLANT.toml]", help="Sensors and connections, in place of --model."),
    ] = None,
    model: Annotated[
        Path | None,
        Option(metavar="M.npz", help="The model to serve. It is made if it is not there."),
    ] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but this computer's own needs --token-file.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    token_file: Annotated[
        Path | None, Option(metavar="FILE", help="Holds the token that every request must have.")
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Another name that clients use for this service; repeatable."),
    ] = None,
    mqtt: Annotated[
        str | None,
        Option(metavar="URL", help="A broker and a prefix of topics: mqtts://USER@HOST/PREFIX."),
    ] = None,
    mqtt_password_file: Annotated[
        Path | None, Option(metavar="FILE", help="Holds the password of the broker's user.")
    ] = None,
    mqtt_ca: Annotated[
        Path | None,
        Option(metavar="FILE", help="The certificates to trust, in place of the system's."),
    ] = None,
    mqtt_cert: Annotated[
        Path | None, Option(metavar="FILE", help="The service's own certificate, for the broker.")
    ] = None,
    mqtt_key: Annotated[
        Path | None, Option(metavar="FILE", help="Its key, if that is not in the same file.")
    ] = None,
    mqtt_client_id: Annotated[
        str | None, Option(metavar="ID", help="The name by which the broker knows the service.")
    ] = None,
    mqtt_max_bytes: Annotated[
        int | None, Option(min=1024, metavar="N", help="Split answers into packets of this size.")
    ] = None,
    max_devices: Annotated[
        int, Option(min=1, metavar="N", help="A fleet of so many takes no new device.")
    ] = 1000,
    roll_back: Annotated[
        str | None,
        Option(metavar="TIME", help="Go back to the last checkpoint kept up to then, and exit."),
    ] = None,
    **given: Any,
) -> None:
    """Answer rows and learn labels over HTTP, MQTT and OPC UA, with a live page."""
    with failures_as_messages(), notices():
        try:
            from leastaction.serve import earlier, server
        except ModuleNotFoundError as error:
            raise InputError(extras.advice("serve", "this command")) from error
        from leastaction.serve.plant import Plant
        from leastaction.serve.settings import SensorSettings

        flags = _with_paths(ctx.params, Path())
        if settings:
            plant, flags = _from_file(ctx, settings, flags)
        elif model is None:
            raise InputError("give --model, or a settings file")
        elif roll_back is not None:
            when, undone = earlier.roll_back(model, roll_back)
            print(f"{model} is now as it was at {earlier.spelled(when)}.")
            if undone:
                print(f"The model that it replaces is kept as {undone}.")
            return
        else:
            if flags["every"] and not mqtt:
                raise InputError("--every makes rows of tags, which need a broker; give --mqtt")
            plant = Plant([_station("", flags, SensorSettings())])
        token = secret(flags["token_file"], "--token-file")
        names = list(flags["allow_host"] or ())
        server.serve(plant, server.Door(flags["host"], flags["port"], names, token))


def _station(name: str, flags: _Flags, own: "SensorSettings") -> "Station":
    from leastaction.serve.mqtt.broker import MOST_BYTES, Broker
    from leastaction.serve.sensor.opening import Wanted
    from leastaction.serve.service import Service
    from leastaction.serve.station import Station

    if flags["model"] is None:
        raise InputError('give the model\'s file, as in model = "dryer.npz"')
    broker = None
    if flags["mqtt"] is not None:
        password = secret(flags["mqtt_password_file"], "--mqtt-password-file")
        files = flags["mqtt_ca"], flags["mqtt_cert"], flags["mqtt_key"]
        broker = Broker.of(flags["mqtt"], password, *files)._replace(
            client_id=flags["mqtt_client_id"], most_bytes=flags["mqtt_max_bytes"] or MOST_BYTES
        )
    elif any(value for key, value in flags.items() if key.startswith("mqtt_")):
        raise InputError("the options --mqtt-... need a broker; give --mqtt")
    service = Service(Wanted.of(flags["model"], flags), flags["max_devices"])
    return Station(name, service, broker, own)


def _from_file(ctx: Context, path: Path, flags: _Flags) -> tuple["Plant", _Flags]:
    """With the flags of the process, in which the command line overrules the file."""
    from leastaction.serve.plant import Plant
    from leastaction.serve.settings import read

    sources = {key: ctx.get_parameter_source(key) for key in flags if key != "settings"}
    typed = {key: flags[key] for key, x in sources.items() if x and x.name == "COMMANDLINE"}
    for key in typed.keys() - set(_OF_PROCESS):
        raise InputError(f"{flag(key)} is for one sensor, and does not go with a settings file")
    with _within(str(path)):
        settings, stations = read(path), []
        top = _parsed(ctx, settings.flags, path.parent)
        for name, own in settings.sensors.items():
            with _within(f"sensors.{name}"):
                table = {key.replace("-", "_"): x for key, x in (own.model_extra or {}).items()}
                for key in table.keys() & set(_OF_PROCESS):
                    raise InputError(f"{key} is for all the sensors; put it at the top of the file")
                if top["mqtt"]:
                    table.setdefault("mqtt", f"{top['mqtt'].rstrip('/')}/{quote(name)}")
                own_flags = _parsed(ctx, settings.flags | table, path.parent)
                stations.append(_station(name, own_flags, own))
        return Plant(stations, settings), top | typed


def _parsed(ctx: Context, table: _Flags, folder: Path) -> _Flags:
    """A table's keys go through the command's own parser, so every flag is a key."""
    known = {x.name: x for x in ctx.command.params if x.name not in ("settings", "roll_back")}
    words: list[str] = []
    for key, value in {key.replace("-", "_"): x for key, x in table.items()}.items():
        if key not in known:
            raise InputError(f"there is no key {key!r}; {suggestion(key, map(str, known))}")
        option, parts = known[key], value if isinstance(value, list) else [value]
        if key in declared(Known):
            parts = assignments(value)
        elif isinstance(value, dict):
            parts = [f"{name}={x}" for name, x in value.items()]
        if isinstance(value, bool) != getattr(option, "is_flag", False):
            raise InputError(
                f"{key} {'does not take' if value in (True, False) else 'takes'} true or false"
            )
        if isinstance(value, bool):
            words += option.opts[:1] if value else option.secondary_opts[:1]
        else:
            texts = map(str, parts) if option.multiple else [",".join(map(str, parts))]
            words += [f"{option.opts[0]}={text}" for text in texts]
    try:
        return _with_paths(ctx.command.make_context("serve", words).params, folder)
    except BadParameter as error:
        raise InputError(error.format_message()) from None


def _with_paths(parsed: _Flags, folder: Path) -> _Flags:
    """The parser's values as Typer would pass them on, with files found from a folder."""
    files = {key for key, kind in get_type_hints(serve).items() if kind == Path | None}
    flags: _Flags = {
        key: list(x) or None if isinstance(x, tuple) else x for key, x in parsed.items()
    }
    return flags | {key: folder / x for key, x in flags.items() if key in files and x is not None}


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
