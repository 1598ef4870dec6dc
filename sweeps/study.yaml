# Zelin Zhu's "A Comparative Study of Different Autoencoders Architectures", with a control, seeds and numbers.
# The four models are in conf/study/. See docs/studies.md.
data: fashion_mnist
data.batch_size: 64
optimizer.name: adam
trainer.max_epochs: 20
evaluation.metrics: [knn_accuracy, noisy_psnr]

sweep:
  objectives: [val/mse]
  seeds: 3
  finalists: 4 # All of them, so that each is tested and drawn.
  confirm_seeds: 0
  space:
    study: [standard, denoising, sparse, control]
