"""What the gateway would have published for a history, how good it was, and the report."""
