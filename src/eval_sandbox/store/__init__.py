"""Stores runs, files by their digest, and the ledger."""
