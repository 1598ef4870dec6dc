# A small real sweep on scikit-learn's bundled digits: how few active units still reconstruct and denoise well?
model: sparse
data: digits
trainer.max_epochs: 48

sweep:
  n_trials: 32
  reduction: 4 # A quarter of the trials go on after epoch 3, and half of those after epoch 12.
  objectives: [val/robust_mse, val/active_units]
  tolerance: 0.02 # The winner has the fewest active units within 2% of the best error.
  space:
    model.code_size: tag(log, int(interval(2, 32)))
    model.l1_weight: tag(log, interval(1e-6, 1e-2))
    model.noise_factor: interval(0, 0.6)
