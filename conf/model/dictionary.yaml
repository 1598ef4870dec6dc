# @package _global_
# A sparse autoencoder for embeddings and activations. The bottlenecks are l1, top_k, batch_top_k and jump_relu.
defaults:
  - network@model.network: dictionary
  - bottleneck@model.bottleneck: top_k
  - _self_

model:
  code_size: null
  expansion: 8 # Units for each input column.
  hidden: []
  code_activation: relu
  output_activation: linear
  penalty_warmup_epochs: 1
optimizer: {name: adam, schedule: linear}
