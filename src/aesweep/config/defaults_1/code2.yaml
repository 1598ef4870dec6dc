data: fashion_mnist
data.batch_size: 256
model: standard
model.code_size: 2
model.hidden: [512, 256, 64]
model.activation: gelu
optimizer: {name: adamw, weight_decay: 0.05, schedule: one_cycle}
trainer.max_epochs: 40
sweep:
  objectives: [val/mse]
  space:
    optimizer.lr: [2.0e-3, 4.0e-3]
