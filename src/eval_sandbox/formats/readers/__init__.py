"""One reader for each format of test file."""
