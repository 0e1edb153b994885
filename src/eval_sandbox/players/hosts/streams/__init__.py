"""Code that the parsers of all hosts' event streams share."""
