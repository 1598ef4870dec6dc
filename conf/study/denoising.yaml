# @package model
defaults:
  - control@_here_
  - _self_

family: denoising
noise_factor: 0.5
