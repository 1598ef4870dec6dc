"""The two files by which SAELens loads a model's folder."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file

from aesweep.data.vectors.codec import VectorCodec
from aesweep.models.bottlenecks import BatchTopK, TopK
from aesweep.models.networks.dictionary import Dictionary
from aesweep.tasks.trained import Trained


def write(trained: Trained, folder: Path) -> None:
    """Its codes and reconstructions are then ours. SAELens reads plain vectors, so other data gets no
    files."""
    if not isinstance(trained.codec, VectorCodec) or not isinstance(trained.model.network, Dictionary):
        return
    network, bottleneck, scale = trained.model.network, trained.model.bottleneck, trained.codec.scale
    detectors, (units, features) = network.detectors[0].T, network.directions.shape[1:]
    weights = {
        "W_enc": detectors / scale,
        "b_enc": (network.reach * network.code_bias[0] - network.centre[0] @ detectors)[0],
        "W_dec": network.directions[0] * scale,
        "b_dec": network.bias[0, 0] * scale,
    }
    config = {"architecture": "standard", "d_in": features, "d_sae": units, "apply_b_dec_to_input": False}
    if isinstance(bottleneck, TopK):
        config |= {"architecture": "topk", "k": min(bottleneck.most, units)}
    elif isinstance(bottleneck, BatchTopK):
        config["architecture"], weights["threshold"] = (
            "jumprelu",
            bottleneck.thresholds()[0, 0] * torch.ones(units),
        )
    save_file({name: each.contiguous() for name, each in weights.items()}, folder / "sae_weights.safetensors")
    config |= {"dtype": "float32", "metadata": {"sae_lens_version": "6.0.0"}}
    (folder / "cfg.json").write_text(json.dumps(config, indent=2))
