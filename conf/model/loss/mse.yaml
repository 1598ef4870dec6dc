_target_: aesweep.models.losses.SquaredError
