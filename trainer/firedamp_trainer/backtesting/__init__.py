"""Drive the agent's engine with a history, and score what it publishes."""
