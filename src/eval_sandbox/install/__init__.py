"""Setting a user up: the plugin in each host, and a first scenario."""
