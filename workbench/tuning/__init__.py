"""The only user of Optuna."""
