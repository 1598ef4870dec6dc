"""Autoencoders trained as a cohort, in one LightningModule."""
