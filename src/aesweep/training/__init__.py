"""What a worker does: train a cohort for some epochs, and score it."""
