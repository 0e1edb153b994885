"""Human review: what a person submits, and how far the verdicts agree with it."""
