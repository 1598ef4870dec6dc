"""A sweep's folder: the ledger that is its single source of truth, its checkpoints and its models."""
