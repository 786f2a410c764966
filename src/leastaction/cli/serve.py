"""`leastaction serve`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from leastaction import extras
from leastaction.cli.messages import failures_as_messages, notices
from leastaction.cli.options import with_declared_options
from leastaction.errors import InputError
from leastaction.options import secret


@with_declared_options
def serve(
    model: Annotated[
        Path, Option(metavar="M.npz", help="The model to serve. It is made if it is not there.")
    ],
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
    """Answer rows and learn labels over HTTP and MQTT, with a live page."""
    with failures_as_messages(), notices():
        try:
            from leastaction.serve import earlier, server
        except ModuleNotFoundError as error:
            raise InputError(extras.advice("serve", "this command")) from error
        from leastaction.serve.mqtt.broker import MOST_BYTES, Broker
        from leastaction.serve.sensor.opening import Wanted
        from leastaction.serve.service import Service

        if roll_back is not None:
            when, undone = earlier.roll_back(model, roll_back)
            print(f"{model} is now as it was at {earlier.spelled(when)}.")
            if undone:
                print(f"The model that it replaces is kept as {undone}.")
            return
        files = mqtt_ca, mqtt_cert, mqtt_key
        others = mqtt_password_file, mqtt_client_id, mqtt_max_bytes, given["every"]
        if mqtt is None and any((*files, *others)):
            raise InputError("--every and the options --mqtt-... need a broker; give --mqtt")
        password = secret(mqtt_password_file, "--mqtt-password-file")
        broker = None if mqtt is None else Broker.of(mqtt, password, *files)
        if broker:
            most = mqtt_max_bytes or MOST_BYTES
            broker = broker._replace(client_id=mqtt_client_id, most_bytes=most)
        door = server.Door(host, port, allow_host or [], secret(token_file, "--token-file"))
        server.serve(Service(Wanted.of(model, given), max_devices), door, broker)
