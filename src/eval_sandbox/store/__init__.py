"""What is kept: runs, files by digest, and the ledger."""
