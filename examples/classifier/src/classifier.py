import lightning as L
import torch
from torch import nn
from torchmetrics import Accuracy, MaxMetric


class Classifier(L.LightningModule):
    def __init__(self, inputs=64, widths=(64, 32), dropout=0.1, lr=1e-3, weight_decay=0.0):
        super().__init__()
        self.save_hyperparameters()
        layers = [nn.Flatten()]
        for width in widths:
            layers += [nn.Linear(inputs, inputs := width), nn.ReLU(), nn.Dropout(dropout)]
        self.net = nn.Sequential(*layers, nn.Linear(inputs, 10))
        self.accuracy, self.best = Accuracy("multiclass", num_classes=10), MaxMetric()

    def on_train_start(self):
        self.best.reset()  # The sanity check does not count.

    def training_step(self, batch):
        loss = nn.functional.cross_entropy(self.net(batch[0]), batch[1])
        self.log("train/loss", loss, on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch):
        logits = self.net(batch[0])
        self.accuracy.update(logits, batch[1])
        self.log_dict({"val/loss": nn.functional.cross_entropy(logits, batch[1]), "val/acc": self.accuracy})

    def on_validation_epoch_end(self):
        self.best.update(self.accuracy.compute())
        self.log("val/acc_best", self.best.compute())

    def test_step(self, batch):
        self.log("test/acc", (self.net(batch[0]).argmax(1) == batch[1]).float().mean())

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(
            self.parameters(), self.hparams.lr, weight_decay=self.hparams.weight_decay
        )
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.3, patience=1)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "monitor": "val/loss"}}
