"""Does the verdict keep its promises? `python -m experiments.verdict_proof` measures it on trained models."""
