"""Speed and growth, each measured beside its rival in one run: `python -m experiments.benchmark`."""
