defaults:
  - _self_
  - data: digits
  - logger: csv
  - hparams_search: null

seed: null
optimized_metric: val/acc_best
width: 64

model:
  _target_: classifier.Classifier
  _convert_: all
  inputs: ${data_inputs}
  widths: ["${width}", "${half:${width}}"]
  dropout: 0.1
  lr: 1.0e-3
  weight_decay: 0.0

trainer:
  _target_: lightning.pytorch.Trainer
  default_root_dir: ${hydra:runtime.output_dir}
  accelerator: cpu
  max_epochs: 12
  enable_progress_bar: false

callbacks:
  checkpoint:
    _target_: lightning.pytorch.callbacks.ModelCheckpoint
    dirpath: ${hydra:runtime.output_dir}/checkpoints
    monitor: val/acc
    mode: max
  stopping:
    _target_: lightning.pytorch.callbacks.EarlyStopping
    monitor: val/acc
    mode: max
    patience: 6

hydra:
  sweep:
    dir: logs/${now:%Y-%m-%d_%H-%M-%S}
    subdir: ${hydra.job.num}
