"""Trains a classifier of small pictures. An ordinary Hydra and Lightning script, which knows nothing of
aesweep."""

import logging

import hydra
import lightning as L
from omegaconf import OmegaConf

log = logging.getLogger(__name__)
OmegaConf.register_new_resolver("half", lambda number: number // 2, replace=True)


@hydra.main(version_base="1.3", config_path="../configs", config_name="train")
def main(cfg):
    if cfg.get("seed"):
        L.seed_everything(cfg.seed, workers=True)
    data, model = hydra.utils.instantiate(cfg.data), hydra.utils.instantiate(cfg.model)
    callbacks, loggers = (
        [hydra.utils.instantiate(each) for each in group.values()] for group in (cfg.callbacks, cfg.logger)
    )
    trainer = hydra.utils.instantiate(cfg.trainer, callbacks=callbacks, logger=loggers)
    trainer.fit(model, datamodule=data)
    score = trainer.callback_metrics[cfg.optimized_metric].item()
    log.info("The best checkpoint is %s", trainer.checkpoint_callback.best_model_path)
    trainer.test(model, datamodule=data, ckpt_path="best")
    return score


if __name__ == "__main__":
    main()
