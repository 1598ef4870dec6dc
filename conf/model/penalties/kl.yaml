kl:
  _target_: aesweep.models.penalties.TargetRate
  weight: 1.0e-3
  rate: 0.1
  layer: code # Or hidden1, hidden2, ...
