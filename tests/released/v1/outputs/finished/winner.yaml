model:
  family: denoising
  code_size: 3
  hidden:
  - 8
  activation: silu
  code_activation: silu
  output_activation: auto
  tied: false
  l1_weight: 0.0
  l1_layer: code
  noise_factor: 0.6
  network:
    _target_: aesweep.models.networks.dense.Dense
  bottleneck:
    _target_: aesweep.models.bottlenecks.Bottleneck
  corruption:
    _target_: aesweep.models.corruptions.Gaussian
  loss:
    _target_: aesweep.models.losses.SquaredError
  penalties: {}
  pretraining: null
data:
  _target_: aesweep.data.tables.source.TableSource
  path: meters.csv
  label: state
  missing: []
  numeric: []
  categorical: []
  ignore: []
  batch_size: 128
  val_fraction: 0.1
  test_fraction: 0.1
  normal: auto
optimizer:
  name: adam
  lr: 0.005
  weight_decay: 0.0
  schedule: one_cycle
trainer:
  max_epochs: 10
  steps_per_epoch: 150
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
  - val/separation
  monitor: val/separation
seed: 0
sweep:
  seeds: 1
