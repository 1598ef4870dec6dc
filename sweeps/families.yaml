# Every family's preset under one budget. Presets differ in code size, so the report plots error against it.
# The U-Net has no code to speak of: it is listed for its denoising, and ranks last here.
data: fashion_mnist
trainer.max_epochs: 5
evaluation.metrics: [knn_accuracy, noisy_psnr]

sweep:
  objectives: [val/robust_mse]
  finalists: 9
  space:
    model: [standard, overcomplete, denoising, sparse, contractive, deep, convolutional, unet, variational]
