"""The workstation's part of firedamp: histories in; models and reports out."""
