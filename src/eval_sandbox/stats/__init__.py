"""Pure mathematics for few tasks and few trials."""
