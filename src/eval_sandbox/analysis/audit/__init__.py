"""Tests the tests: plays each scenario with Doers that should not pass."""
