_target_: aesweep.data.named.FashionMnist
root: null # The folder that holds the files, or will. Unset, ~/.cache/aesweep.
batch_size: auto
val_fraction: 0.1
