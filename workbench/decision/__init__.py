"""Comparisons, verdicts, the recommendation and red flags: stored scores in, a Summary out."""
