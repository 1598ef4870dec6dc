data: {_target_: own_parts.Waves, count: 2000, batch_size: 64}
model.network:
  _target_: aesweep.models.networks.custom.Custom
  encoder: {_target_: own_parts.encoder, width: 64}
  decoder: {_target_: own_parts.Decoder}
model.penalties.decorrelation: {_target_: own_parts.Decorrelation, weight: 0.01}
optimizer.lr: 5.0e-3
trainer.max_epochs: 10

sweep:
  space:
    model.code_size: [1, 2]
