"""Starts, schedules, resumes, merges and regrades whole runs."""
