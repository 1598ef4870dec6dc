# @package model
family: standard
code_size: 2
hidden: []
code_activation: relu
output_activation: relu
