"""Measuring and picturing trained models, and the baseline that they are set against."""
