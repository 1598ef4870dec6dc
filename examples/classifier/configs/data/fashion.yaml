# @package _global_
data_inputs: 784
data:
  _target_: pictures.Pictures
  batch_size: 64
  folder: /usr/share/datasets/fashion-mnist
