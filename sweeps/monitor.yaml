# Watching sensors, without labels: aesweep sweep monitor data.path=FILE, then aesweep score monitor FILE.
# Trials are ranked by how well they find spikes, shifts, stuck sensors and broken relations that are planted
# in the validation windows.
model: denoising
data: series
model.hidden: [64]
model.code_size: 32
model.activation: silu
optimizer: {name: adam, lr: 5.0e-3, schedule: one_cycle}
trainer.max_epochs: 4
trainer.steps_per_epoch: 150 # The same training time for any number of rows.
sweep:
  objectives: val/detection
  space:
    model.network: [dense, temporal]
    data.window: [4, 16]
    model.noise_factor: [0.5, 1.0]
