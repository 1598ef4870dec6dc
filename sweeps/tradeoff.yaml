# Error against sparsity on Fashion-MNIST. Clean error alone would always choose the largest code, no penalty
# and no noise; the mean of clean and noisy error, set against the units in use, makes all three matter.
model: sparse
data: fashion_mnist
trainer.max_epochs: 16
trainer.steps_per_epoch: 100

sweep:
  n_trials: 80
  reduction: 4 # A quarter of the trials go on after epoch 1, and half of those after epoch 4.
  objectives: [val/robust_mse, val/active_units]
  tolerance: 0.15 # The winner has the fewest active units within 15% of the best error.
  start: # The accurate end of the front, against which the winner is measured.
    - {model.code_size: 64, model.l1_weight: 1.0e-5, model.noise_factor: 0.35}
  space:
    model.code_size: tag(log, int(interval(2, 64)))
    model.l1_weight: tag(log, interval(1e-6, 1e-2))
    model.noise_factor: interval(0, 0.6)
