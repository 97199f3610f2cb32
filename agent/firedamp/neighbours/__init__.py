"""Doubt a head that reads well under what its neighbours imply, as a covered one does."""
