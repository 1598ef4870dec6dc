_target_: aesweep.models.corruptions.Masking
