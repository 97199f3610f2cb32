"""What `firedamp watch` has heard, in one SQLite file. `format.py` describes it."""
