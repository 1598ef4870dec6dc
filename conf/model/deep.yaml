# Pretrained layer by layer as RBMs, then unrolled and fine-tuned (Hinton and Salakhutdinov, 2006).
defaults:
  - pretraining: rbm
  - _self_

hidden: [512, 256, 128]
activation: sigmoid
