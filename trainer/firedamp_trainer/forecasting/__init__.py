"""The default forecaster's training: networks on changes from the newest value."""
