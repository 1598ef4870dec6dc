# Sparse features of embeddings or activations: aesweep sweep dictionary data.path=FILE.
# Every trial trains to the end, so the whole front is there to choose from.
model: dictionary
data: vectors
data.batch_size: 256
trainer.max_epochs: 8
trainer.steps_per_epoch: 250 # Half a million rows. Train for longer if you have more.
evaluation.noise_factor: 0

sweep:
  objectives: [val/explained_variance, val/active_units]
  choose_by: val/description_length # A further unit must save more bits than it costs.
  pruner: none
  finalists: 1
  confirm_seeds: 1 # To see which features a second seed finds too.
  space:
    model.expansion: [6, 12]
    model.bottleneck.k: [3, 6, 12, 24, 48, 96]
