# @package _global_
# As one writes it for Hydra's stock Optuna sweeper.
defaults:
  - override /hydra/sweeper: optuna

hydra:
  sweeper:
    direction: maximize
    n_trials: 16
    params:
      model.lr: tag(log, interval(0.0001, 0.1))
      model.dropout: interval(0, 0.6)
      model.weight_decay: tag(log, interval(0.001, 1))
      data.batch_size: choice(32, 64, 128)
      width: choice(32, 64, 128, 256)
