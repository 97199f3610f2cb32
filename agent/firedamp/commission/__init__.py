"""Commands for whoever installs and tends a gateway."""
