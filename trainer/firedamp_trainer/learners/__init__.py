"""What learns, and its export to TFLite."""
