"""Plans a run, plays its trials and schedules them."""
