"""Plays the recorded answers of a passing trial to its real host again, with no model."""
