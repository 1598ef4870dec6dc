_target_: aesweep.models.losses.BinaryCrossEntropy
