# The lowest error through sixteen code units.
data: fashion_mnist
data.batch_size: 128
model: convolutional
model.code_size: 16
model.hidden: [24, 48, 96, 192, 256]
optimizer.weight_decay: 0.1
trainer.max_epochs: 24

sweep:
  objectives: [val/mse]
  space:
    optimizer.lr: [4.0e-3, 5.0e-3]
