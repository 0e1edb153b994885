"""The `aes` command: one module per subcommand."""
