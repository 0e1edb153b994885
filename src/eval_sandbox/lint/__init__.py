"""Static rules for a skill and its tests."""
