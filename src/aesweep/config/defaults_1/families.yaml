data: fashion_mnist
data.batch_size: 256
optimizer: {lr: 3.0e-3, schedule: one_cycle}
trainer.max_epochs: 5
evaluation.metrics: [knn_accuracy, noisy_psnr]
sweep:
  objectives: [val/robust_mse]
  finalists: 9
  space:
    model: [standard, overcomplete, denoising, sparse, contractive, deep, convolutional, unet, variational]
