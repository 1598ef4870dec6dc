# One epoch, to see that a config runs.
defaults:
  - default
  - _self_

max_epochs: 1
