defaults:
  - bottleneck: variational
