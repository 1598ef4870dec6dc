_target_: aesweep.models.corruptions.SaltAndPepper
