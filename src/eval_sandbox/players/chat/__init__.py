"""Players that are chat APIs."""
