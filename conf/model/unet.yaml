# A denoiser. Its skips bypass the code, so it does not compress.
defaults:
  - network: unet
  - _self_

hidden: [16, 32] # Channels at each halving of the image.
noise_factor: 0.5
vary_noise: false
