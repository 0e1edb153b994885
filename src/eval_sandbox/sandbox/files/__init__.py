"""Reads, compares, copies and removes folders of files."""
