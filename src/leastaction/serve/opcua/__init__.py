"""OPC UA: a server's tags as scans for the sensors, and their answers back to its nodes."""

from leastaction import extras
from leastaction.errors import InputError

try:
    import asyncua  # noqa: F401
except ModuleNotFoundError as error:
    raise InputError(extras.advice("opcua", "OPC UA")) from error
