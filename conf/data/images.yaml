# Your own images: a flat folder, one folder a class, or a NumPy file. docs/data.md describes every key.
_target_: aesweep.data.images.source.ImageSource
path: null
size: null # A square's side, or [height, width]. Unset, the commonest size, at most 128 a side.
color: auto # Or grey, or rgb.
batch_size: auto
val_fraction: 0.1
test_fraction: 0.1
