"""Turns text into values that know their lines, and gathers what is wrong with them."""
