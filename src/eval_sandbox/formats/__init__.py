"""Readers: each turns one file format into the same frozen suite."""
