# The root config. Keys that no file sets have the defaults of their typed spec: see `aesweep train --cfg job`.
defaults:
  - _self_
  - model: standard
  - data: digits
  - trainer: default
  - launcher: local

name: null # Unset, a sweep is named after its model, data and settings.
seed: 0
