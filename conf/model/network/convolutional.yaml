_target_: aesweep.models.networks.convolutional.Convolutional
