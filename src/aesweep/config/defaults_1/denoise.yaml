data: fashion_mnist
data.batch_size: 64
model: unet
model.noise_factor: 0.5
model.hidden: [32, 48]
evaluation: {noise_factor: 0.5, metrics: [noisy_ssim]}
optimizer.schedule: one_cycle
trainer.max_epochs: 6
sweep:
  objectives: [val/noisy_psnr]
  space:
    optimizer.lr: [3.0e-3, 8.0e-3]
