"""Boosters, the one training path, the calibrator's fit and the estimator."""
