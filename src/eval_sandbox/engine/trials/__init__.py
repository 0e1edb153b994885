"""Plays one trial, from set-up to its stored grade."""
