# An L1 penalty on a ReLU code. See also model.bottleneck=top_k and model.penalties=kl.
code_size: 32
code_activation: relu
l1_weight: 1.0e-4
l1_layer: code # Or hidden1, hidden2, ...
