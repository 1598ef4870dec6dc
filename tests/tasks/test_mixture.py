import numpy as np
import pytest

import aesweep


def test_samples_keep_the_clusters_and_the_gap_between_them(workdir):
    random = np.random.default_rng(0)
    points = random.normal(size=(2000, 4)) + np.where(np.arange(2000) < 500, 20, 0)[:, None]
    linear = ("model.hidden=[]", "model.code_size=4", "optimizer.lr=0.03", "trainer.max_epochs=10")
    centres = aesweep.sweep(*linear, data=points, quiet=True).model.sample(4000).mean(1)
    assert (centres > 10).mean() == pytest.approx(0.25, abs=0.04)
    assert ((centres > 5) & (centres < 15)).mean() < 0.005
    assert centres[centres < 10].std() == pytest.approx(0.5, rel=0.2)
