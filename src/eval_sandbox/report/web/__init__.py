"""The report as a page, and the server of `aes review`."""
