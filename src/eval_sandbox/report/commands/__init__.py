"""What the commands print whose result is not a run: one module for each."""
