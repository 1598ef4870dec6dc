_target_: aesweep.data.named.Digits
batch_size: auto
val_fraction: 0.1
