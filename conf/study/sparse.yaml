# @package model
defaults:
  - control@_here_
  - _self_

family: sparse
l1_weight: 1.0e-5
