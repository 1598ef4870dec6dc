model: sparse
data: fashion_mnist
data.batch_size: 256
optimizer.lr: 3.0e-3
trainer.max_epochs: 16
sweep:
  n_trials: 80
  reduction: 4
  objectives: [val/robust_mse, val/active_units]
  tolerance: 0.05
  start:
    - {model.code_size: 64, model.l1_weight: 1.0e-5, model.noise_factor: 0.35}
  space:
    model.code_size: tag(log, int(interval(2, 64)))
    model.l1_weight: tag(log, interval(1e-6, 1e-2))
    model.noise_factor: interval(0, 0.6)
