max_epochs: 20
steps_per_epoch: null # Unset, an epoch is one pass over the rows.
patience: null # Epochs without improvement before a member stops and keeps its best weights.
gradient_clip_val: null
accelerator: auto
devices: 1 # More share each batch of a trial, through DDP.
precision: 32-true
callbacks: {} # Lightning callbacks by name, each with a _target_.
