# Reconstructs the clean input from a corrupted one (Vincent et al., 2008).
defaults:
  - corruption: gaussian
  - _self_

code_size: 32
noise_factor: 0.3
vary_noise: false
