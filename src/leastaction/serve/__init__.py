"""The service: rows and labels over HTTP and MQTT, through a runner, with a live page."""

from leastaction import extras

with extras.needed("serve"):
    import fastapi  # noqa: F401
    import paho.mqtt  # noqa: F401
    import prometheus_client  # noqa: F401
    import uvicorn  # noqa: F401
