"""Stored scores in, documents out. Nothing here trains."""
