"""The ways to run a trial's processes, confined or not."""
