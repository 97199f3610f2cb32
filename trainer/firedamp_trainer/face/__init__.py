"""Train every forecast of a config, and propose such a config from a history."""
