# @package _global_
# For data=ratings: predicts what user and item biases leave of a rating (after Sedhain et al., 2015).
# data.by=item or data.by=user chooses between the item-based and the user-based model.
model:
  network:
    _target_: aesweep.models.networks.autorec.AutoRec
  corruption:
    _target_: aesweep.models.corruptions.Masking
  loss:
    _target_: aesweep.models.networks.autorec.RatingError
  code_size: 32
  hidden: []
  code_activation: tanh
  output_activation: linear
  vary_noise: false
  noise_factor: 0.5 # The share of known ratings hidden in each step, which the model must predict.

optimizer:
  name: adam
  lr: 3.0e-3
  weight_decay: 2.0e-3 # Without it the model is worse than the biases alone.

evaluation:
  metrics: [val/rmse]
