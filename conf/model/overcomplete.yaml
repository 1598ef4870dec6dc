# A code wider than the input could copy it, so noise and an L1 penalty are on from the start.
code_size: null # Twice the input's width.
hidden: []
code_activation: relu
l1_weight: 1.0e-6 # Summed over so many units, a larger weight would outweigh the error.
noise_factor: 0.2
