_target_: aesweep.models.bottlenecks.JumpReLU
k: 8
