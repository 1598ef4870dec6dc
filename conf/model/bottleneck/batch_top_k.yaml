_target_: aesweep.models.bottlenecks.BatchTopK
k: 8
