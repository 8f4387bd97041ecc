"""Are the probabilities true, and how often is a flag or an all-clear wrong?"""
