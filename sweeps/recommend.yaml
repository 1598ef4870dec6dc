# Predicting ratings: aesweep sweep recommend data.path=ratings.csv
# Weight decay matters most, and its best value falls as the number of ratings grows.
model: autorec
data: ratings
optimizer.schedule: cosine
trainer.max_epochs: 6
trainer.steps_per_epoch: 48

sweep:
  n_trials: 12
  objectives: [val/rmse]
  pruner: none # Weak decay leads early and overfits later, so early ranks mislead.
  space:
    optimizer.weight_decay: tag(log, interval(5e-5, 1e-2))
    model.noise_factor: interval(0.2, 0.8)
