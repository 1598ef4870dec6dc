_target_: aesweep.models.pretraining.RestrictedBoltzmann
epochs: 3 # For each layer.
lr: 0.1
