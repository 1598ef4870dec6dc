# Undercomplete: the narrow code is the only constraint.
family: standard
code_size: 16
hidden: [128, 64]
