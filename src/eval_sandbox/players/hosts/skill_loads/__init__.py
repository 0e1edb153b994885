"""Detects which skills a host loaded."""
