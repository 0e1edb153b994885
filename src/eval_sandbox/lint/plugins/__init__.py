"""Static rules for a plugin or an extension, and for a marketplace."""
