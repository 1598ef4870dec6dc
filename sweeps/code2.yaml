# The lowest error through two code units: a map of the data that can be drawn.
data: fashion_mnist
data.batch_size: 256
model: standard
model.code_size: 2
model.hidden: [256, 256, 256, 256, 256]
model.linear_path: false # Two units are best spent far from PCA's plane.
optimizer.weight_decay: 0.03
trainer.max_epochs: 50

sweep:
  objectives: [val/mse]
  space:
    optimizer.lr: [1.5e-3, 2.0e-3]
