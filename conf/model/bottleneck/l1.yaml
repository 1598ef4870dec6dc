_target_: aesweep.models.bottlenecks.L1
k: 8 # The penalty's weight is steered to this many active units, unless model.l1_weight is set.
