_target_: aesweep.models.bottlenecks.Variational
beta: 1.0 # At 1 the loss is the evidence lower bound.
warmup_epochs: 2 # Beta rises linearly from 0 over these.
