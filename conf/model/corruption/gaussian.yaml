_target_: aesweep.models.corruptions.Gaussian
