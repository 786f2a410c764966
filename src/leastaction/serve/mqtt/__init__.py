"""MQTT: a broker's messages as requests."""
