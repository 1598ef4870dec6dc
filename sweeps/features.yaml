# The 16-unit code from which a nearest-neighbour vote best reads the class. Labels choose; they never train.
data: fashion_mnist
data.batch_size: 256
model: denoising
model.corruption: masking
model.code_size: 16
model.hidden: [512, 256]
model.activation: gelu
optimizer: {name: adamw, lr: 3.0e-3, weight_decay: 0.05, schedule: one_cycle}
trainer.max_epochs: 30
evaluation.metrics: [linear_accuracy]

sweep:
  objectives: [val/knn_accuracy]
  space:
    model.loss: [bce]
    model.noise_factor: [0.1, 0.4]
