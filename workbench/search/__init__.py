"""Search spaces, sampling and pruning."""
