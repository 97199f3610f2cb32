"""Makes the surge network that the agent ships, from simulated air alone."""
