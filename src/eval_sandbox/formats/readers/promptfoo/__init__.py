"""Reads the files of agent-skill-evals: Promptfoo configs, test lists and Test Packs."""
