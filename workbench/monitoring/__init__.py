"""A shipped model on later loans: back-tests and recalibrations."""
