"""What was really published, from a gateway's store or the surface's. Nothing is simulated."""
