"""Reads the eval files of Vally."""
