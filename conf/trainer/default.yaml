max_epochs: 20
patience: null # Epochs without improvement before a member stops and keeps its best weights.
gradient_clip_val: null
accelerator: auto
precision: 32-true
callbacks: {} # Lightning callbacks by name, each with a _target_.
