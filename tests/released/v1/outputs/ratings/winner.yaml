model:
  family: autorec
  code_size: 3
  hidden: []
  activation: relu
  code_activation: tanh
  output_activation: linear
  tied: false
  l1_weight: 0.0
  l1_layer: code
  noise_factor: 0.6321946960652949
  network:
    _target_: aesweep.models.networks.autorec.AutoRec
  bottleneck:
    _target_: aesweep.models.bottlenecks.Bottleneck
  corruption:
    _target_: aesweep.models.corruptions.Masking
  loss:
    _target_: aesweep.models.networks.autorec.RatingError
  penalties: {}
  pretraining: null
data:
  _target_: aesweep.data.ratings.source.RatingsSource
  path: ratings.csv
  by: item
  batch_size: 256
  val_fraction: 0.05
  test_fraction: 0.1
optimizer:
  name: adam
  lr: 0.003
  weight_decay: 0.0004555647851227385
  schedule: cosine
trainer:
  max_epochs: 6
  steps_per_epoch: 48
  patience: null
  gradient_clip_val: null
  accelerator: auto
  devices: 1
  strategy: auto
  cuda_graphs: null
  precision: 32-true
  deterministic: false
  callbacks: {}
evaluation:
  noise_factor: 0.5
  metrics:
  - val/rmse
  monitor: val/rmse
seed: 0
sweep:
  seeds: 1
