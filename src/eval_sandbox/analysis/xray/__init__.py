"""`aes xray`: what each host really sends its model of a skill, seen by a stub model."""
