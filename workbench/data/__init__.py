"""From a user's table to a Dataset and its splits."""
