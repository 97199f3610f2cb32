"""The store: an append-only log of the engine's events, with snapshots, in one SQLite file."""
