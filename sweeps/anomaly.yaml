# An anomaly detector, without labels: aesweep sweep anomaly data.path=FILE, then aesweep score anomaly FILE.
# The lowest reconstruction error belongs to the identity, which detects nothing. So trials are ranked by how
# well they tell validation rows from shuffled ones, and the score pools the denoisers of every noise factor.
model: denoising
data: table
data.normal: auto # With data.label, only the commonest label trains, and the others test the detector.
data.batch_size: 128
model.hidden: [128]
model.code_size: 128
model.activation: silu
model.code_activation: silu
optimizer.name: adam # SOAP detects no better, and takes longer.
optimizer.lr: 5.0e-3
optimizer.schedule: one_cycle
trainer.max_epochs: 10
trainer.steps_per_epoch: 150 # The same training time for any number of rows.

sweep:
  objectives: val/separation
  space:
    model.noise_factor: [0.6, 1.0, 1.6, 2.5]
