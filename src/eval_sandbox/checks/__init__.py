"""Every check that a scenario can make: one definition each, found through `registry.CHECKS`."""
