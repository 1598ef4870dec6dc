defaults:
  - network: convolutional
  - _self_

hidden: [16, 32] # Channels at each halving of the image.
