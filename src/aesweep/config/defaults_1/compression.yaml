model: variational
data: fashion_mnist
data.batch_size: 256
model.hidden: [512, 256]
model.code_size: 48
model.activation: gelu
optimizer.lr: 3.0e-3
optimizer.schedule: one_cycle
trainer.max_epochs: 12
sweep:
  objectives: [val/coded_mse, val/bytes]
  tolerance: 0.25
  space:
    model.bottleneck.beta: [0.1, 0.25, 0.6, 1.5]
