"""What stored trials mean: lift, regressions, audits, ablations."""
