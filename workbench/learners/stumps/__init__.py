"""Boosted stumps on round bins: what a scorecard is made of, and what chooses any learner's features."""
