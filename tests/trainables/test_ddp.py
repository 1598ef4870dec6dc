import pytest
import torch
from mlflow import MlflowClient

from aesweep.errors import AesweepError
from aesweep.models.batch import Batch
from aesweep.store.folder import SweepFolder
from aesweep.store.storage import Storage
from aesweep.tracking.mlflow_store import tracking_uri
from aesweep.trainables.cohort.distributed import share_of

TRIAL = ["model=variational", "model.noise_factor=0.2", "trainer.max_epochs=3", "trainer.accelerator=cpu"]


def test_two_processes_train_what_one_does_as_one_run(sweep):
    # 63 rows do not divide by two, and a segment an epoch sends the ranks through their checkpoints.
    settings = [*TRIAL, "data.batch_size=63", "trainer.gradient_clip_val=0.1", "launcher.segment_seconds=0"]
    settings.append("trainer.precision=64-true")  # So that rounding can hide no real difference.
    sweep("name=one", *settings)
    sweep("name=two", *settings, "trainer.devices=2", "trainer.strategy=ddp")
    one, two = (SweepFolder(name).ledger for name in ("one", "two"))
    alone, shared = one.curve(one.trial(0)), two.curve(two.trial(0))
    assert len(shared) == 3
    for expected, scores in zip(alone, shared, strict=True):
        assert scores == pytest.approx(expected, rel=1e-7)
    client = MlflowClient(tracking_uri(Storage()))
    runs = client.search_runs([client.get_experiment_by_name("two").experiment_id], "tags.state != 'SUMMARY'")
    assert [run.data.params["trainer.devices"] for run in runs] == ["2"]


def test_an_error_on_one_rank_is_the_trials_cause_and_hangs_no_other(sweep, workdir):
    (workdir / "second_rank.py").write_text(
        "import torch\n"
        "from aesweep.models.penalties import Penalty\n"
        "class Fails(Penalty):\n"
        "    def forward(self, trace):\n"
        "        assert torch.distributed.get_rank() == 0, 'only on the second rank'\n"
        "        return trace.code.new_zeros(1)\n"
    )
    own = ["+model.penalties.own._target_=second_rank.Fails", "+model.penalties.own.weight=1"]
    with pytest.raises(AesweepError, match="only on the second rank"):
        sweep(*TRIAL, *own, "trainer.devices=2")


@pytest.mark.parametrize("rows", [1, 2, 5, 64])
@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_the_ranks_weighted_means_add_up_to_the_whole_batchs(rows, ranks):
    values = torch.rand(rows, 6, generator=torch.Generator().manual_seed(rows))
    values[:, 1:][values[:, 1:] < 0.3] = torch.nan
    batch = Batch.of(values, 2, (0,), missing=True)
    shares = [share_of(batch, rank, ranks) for rank in range(ranks)]
    total = sum(weight * share.targets.sum() / share.observed.sum() for share, weight in shares)
    assert total == pytest.approx(values.nanmean())
