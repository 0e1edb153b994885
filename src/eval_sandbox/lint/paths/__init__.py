"""Checks the paths that a skill's documents mention."""
