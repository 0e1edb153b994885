"""Who can fill a role: one module per host or API."""
