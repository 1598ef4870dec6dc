contractive:
  _target_: aesweep.models.penalties.Contractive
  weight: 1.0e-3
