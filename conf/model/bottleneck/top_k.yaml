_target_: aesweep.models.bottlenecks.TopK
k: 8
