"""What an experiment keeps on disk. Optuna, MLflow and the report are all fed from it."""

LEDGER_FILE_NAME = "results.db"
REVISION_FILE_NAME = "revision.toml"
