"""Copying the ledger to MLflow and to an Optuna study, off the training path."""
