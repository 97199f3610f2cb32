"""A history, published as though the configured sensors were measuring it now."""
