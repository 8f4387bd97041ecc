"""What an experiment keeps on disk. Optuna, MLflow and the report are all fed from it."""
