# Penalises the code's sensitivity to the input (Rifai et al., 2011).
defaults:
  - penalties: contractive
  - _self_

code_activation: sigmoid # An unbounded code would escape the penalty by shrinking.
