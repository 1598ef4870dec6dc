# The 16-unit code from which a nearest-neighbour vote best reads the class. Labels choose; they never train.
data: fashion_mnist
data.batch_size: 256
model: variational
model.bottleneck.beta: 0.1 # A weak prior evens out the units' scales, which distances between codes depend on.
model.loss: bce
model.corruption: masking
model.vary_noise: false
model.code_size: 16
model.hidden: [1024, 512]
model.activation: gelu
optimizer: {name: adamw, lr: 2.0e-3, weight_decay: 0.2, schedule: one_cycle}
trainer.max_epochs: 70
evaluation.metrics: [linear_accuracy]

sweep:
  objectives: [val/knn_accuracy]
  space:
    model.noise_factor: [0.05, 0.2]
