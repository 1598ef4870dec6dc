# @package _global_
data_inputs: 64
data:
  _target_: pictures.Pictures
  batch_size: 64
