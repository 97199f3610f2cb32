"""Everything that touches the world: MQTT, the store, HTTP, and the loop that joins them."""
