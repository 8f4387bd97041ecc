"""Runs an experiment from start to end, and owns the output folder."""
