_target_: aesweep.models.networks.dense.Dense
