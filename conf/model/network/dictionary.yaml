_target_: aesweep.models.networks.dictionary.Dictionary
