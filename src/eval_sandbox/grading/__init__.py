"""Pure functions from a scenario and its evidence to a grade."""
