"""Statistics on arrays of labels, scores and weights."""
