"""HTTP: the server, and the page that the agent and `firedamp watch` share."""
