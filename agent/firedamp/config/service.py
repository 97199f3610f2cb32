"""The broker, the HTTP listener and the store."""

from firedamp.config.section import Section


class MqttConfig(Section):
    url: str = "mqtt://127.0.0.1:1883"


class HttpConfig(Section):
    listen: str = "127.0.0.1:9750"


class StoreConfig(Section):
    pass
