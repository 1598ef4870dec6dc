model: sparse
data: digits
optimizer.lr: 3.0e-3
trainer.max_epochs: 54
sweep:
  n_trials: 48
  objectives: [val/robust_mse, val/active_units]
  space:
    model.code_size: tag(log, int(interval(2, 32)))
    model.l1_weight: tag(log, interval(1e-6, 1e-2))
    model.noise_factor: interval(0, 0.6)
