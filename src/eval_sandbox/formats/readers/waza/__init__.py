"""Reads the suites and tasks of Waza."""
