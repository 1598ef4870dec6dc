_target_: aesweep.data.named.Digits
batch_size: 64
val_fraction: 0.1
