"""A model as SQL or PMML, for a production system that has no Python."""
