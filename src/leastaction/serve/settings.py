"""The settings file of `serve`: the connections, and for each sensor the command's flags."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from leastaction.errors import InputError, suggestion

_NAME = re.compile(r"\w[\w.-]*")


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path)


def _undotted(given: Any) -> Any:
    """TOML reads the key Line1.feed as a table in a table, but tags often have such names."""
    if not isinstance(given, dict):
        return given
    flat: dict[str, Any] = {}
    for name, value in given.items():
        inner = _undotted(value) if isinstance(value, dict) else None
        flat |= {f"{name}.{x}": node for x, node in inner.items()} if inner else {name: value}
    return flat


_File = Annotated[Path, AfterValidator(_beside_the_file)]
_Nodes = Annotated[dict[str, str], BeforeValidator(_undotted)]


class OpcUaSettings(BaseModel):
    """The table [opcua]."""

    url: str
    tags: _Nodes = {}
    security: Literal["encrypt", "none"] = "encrypt"
    certificate: _File | None = None
    key: _File | None = None
    server_certificate: _File | None = None
    user: str | None = None
    password_file: _File | None = None
    sampling: str = "0.5s"
    wait: str = "2s"  # for readings that are on their way
    repeats: Literal["held", "labels"] = "held"

    @model_validator(mode="before")
    @classmethod
    def _knows_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"there is no key {key!r}; {suggestion(key, cls.model_fields)}")
        return given


class SensorSettings(BaseModel, extra="allow"):
    """A table [sensors.NAME]. Its other keys are the command's flags."""

    tags: _Nodes = {}  # nodes of its own, in place of those of [opcua]
    write: _Nodes = {}


class _Tables(BaseModel, extra="allow"):
    sensors: dict[str, SensorSettings] = {}
    opcua: OpcUaSettings | None = None


class Settings(NamedTuple):
    path: Path
    flags: dict[str, Any]  # those at the top, which hold for the process or for every sensor
    sensors: dict[str, SensorSettings]
    opcua: OpcUaSettings | None


def read(path: Path) -> Settings:
    """Errors do not name the file."""
    try:
        given = tomllib.loads(path.read_text("utf-8-sig"))
        tables = _Tables.model_validate(given, context=path.parent)
    except OSError as error:
        raise InputError(f"cannot read the settings: {error.strerror}") from None
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"this is not TOML in UTF-8 ({error}); a model goes in --model") from None
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault.get("ctx", {}).get("error", fault["msg"])
        raise InputError(f"{'.'.join(map(str, fault['loc']))}: {cause}") from None
    if not tables.sensors:
        raise InputError("it names no sensor; add a table such as [sensors.dryer]")
    for name, own in tables.sensors.items():
        if not _NAME.fullmatch(name):
            raise InputError(f"a sensor's name is of letters, digits and _ . - unlike {name!r}")
        if (own.write or own.tags) and not tables.opcua:
            raise InputError(f"sensors.{name}: write and tags need the table [opcua]")
    return Settings(path, tables.model_extra or {}, tables.sensors, tables.opcua)
