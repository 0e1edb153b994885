"""Finds out whether the Doer changed what grades it: tests, runners, packages or git history."""
