# The best denoiser for Gaussian noise of 0.5. To aim at another level, change both noise factors.
data: fashion_mnist
data.batch_size: 64
model: unet
model.noise_factor: 0.5
model.hidden: [48, 64, 96, 128]
model.code_size: 64
evaluation: {noise_factor: 0.5, metrics: [noisy_ssim]}
optimizer.weight_decay: 0.02
trainer.max_epochs: 10

sweep:
  objectives: [val/noisy_psnr]
  space:
    optimizer.lr: [4.0e-3, 6.0e-3]
