"""Autoencoders in cohort form: every tensor has a leading axis of K members."""
