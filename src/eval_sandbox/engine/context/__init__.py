"""State that all the trials of a run share."""
