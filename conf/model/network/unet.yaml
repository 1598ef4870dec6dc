_target_: aesweep.models.networks.convolutional.UNet
