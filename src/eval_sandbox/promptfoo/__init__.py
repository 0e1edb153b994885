"""The Promptfoo plugin: two providers and an assertion."""
