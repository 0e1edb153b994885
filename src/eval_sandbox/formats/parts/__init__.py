"""Reads the parts of a scenario: its subject, steps, checks and mocks."""
