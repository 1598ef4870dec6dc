_target_: aesweep.models.networks.temporal.Temporal
