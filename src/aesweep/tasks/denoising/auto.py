"""The sweep for a denoiser that does not know the level of the noise that it will meet."""

from aesweep.metrics import CODE_SIZE
from aesweep.tasks.budget import Budget

IMAGE_NOISE, TABLE_NOISE, RATES = 0.25, 0.5, [0.004, 0.01]
UNET_WEIGHTS = 3000
"""What the preset costs a pixel, as the weights of a dense network that would take as long."""
LEAST_SIDE = 16


def settings(budget: Budget) -> dict[str, object]:
    domain = budget.domain
    noise = IMAGE_NOISE if domain.bounded else TABLE_NOISE
    noisy = {"model.noise_factor": noise, "model.vary_noise": True, "evaluation.noise_factor": noise}
    if not domain.is_image or min(domain.shape[1:]) < LEAST_SIDE:
        return budget.over_sizes() | noisy | {"sweep.objectives": ["val/robust_mse", CODE_SIZE]}
    batch = max(4, min(32, (1 << 15) // (pixels := domain.features // domain.shape[0])))
    length = budget.length(len(RATES), UNET_WEIGHTS * pixels, batch)
    search = {"sweep.objectives": "val/noisy_mse", "sweep.space": {"optimizer.lr": RATES}}
    return {"model": "unet", "data.batch_size": batch, **noisy, **length, **search}
