"""A user's own Lightning code as a `Trainable`: their Hydra script, or their LightningModule.

`script` and `module` are the two runners. Each has `warm(own, data)`, which loads in the worker all that
trials share and refuses what cannot work, and `run(own, seed, data, trial)`, which a forked process calls.
"""
