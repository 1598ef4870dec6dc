_target_: aesweep.models.bottlenecks.Bottleneck
