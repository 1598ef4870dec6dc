# @package model
# The study's stack with neither noise nor penalty. The study itself has no such control.
family: control
code_size: 2
hidden: [128, 64, 10]
output_activation: tanh
l1_layer: hidden1
l1_scaled: false
activation: relu
linear_path: false
vary_noise: false
