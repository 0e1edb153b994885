"""`aes improve`: edits a skill on training scenarios, and tests the result on sealed ones."""
