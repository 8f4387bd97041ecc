"""Summaries in, figures out. Nothing here touches pyplot or global settings."""
