# Undercomplete: the narrow code is the only constraint.
code_size: 16
hidden: [128, 64]
