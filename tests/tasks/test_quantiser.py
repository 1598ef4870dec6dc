import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from aesweep.errors import DataError
from aesweep.tasks.anomalies.measures import judge
from aesweep.tasks.compression import archive
from aesweep.tasks.compression.quantiser import ADDED_ERROR, Coder, Quantiser


@given(st.integers(0, 99), st.integers(1, 60), st.integers(1, 6), st.floats(0.3, 50), st.floats(0, 10))
def test_symbols_survive_the_coder_however_far_from_the_training_codes(seed, rows, units, coarseness, error):
    random = np.random.default_rng(seed)
    codes = random.normal(size=(rows, units)) * random.choice([0, 1, 1000], units)
    coder = Coder(Quantiser.fit(codes, np.diag(random.choice([0.0, 1, 9], units)), error), coarseness)
    symbols = coder.round(np.vstack([codes, 1e6 * random.normal(size=(3, units))]))
    assert np.array_equal(coder.unpack(coder.pack(symbols), rows + 3), symbols)


def test_correlated_gaussian_codes_cost_their_entropy_and_add_the_stated_error():
    random = np.random.default_rng(0)
    mixing, decoder = random.normal(size=(4, 4)), random.normal(size=(4, 9))
    known, new = random.normal(size=(2, 20_000, 4)) @ mixing
    coder = Coder(Quantiser.fit(known, decoder @ decoder.T, error=0.05))
    symbols = coder.round(new)
    added = np.square((coder.codes(symbols) - new) @ decoder).sum(1).mean()
    assert added == pytest.approx(ADDED_ERROR * 0.05, rel=0.03)
    variances = np.linalg.svd(mixing @ decoder, compute_uv=False) ** 2
    entropy = 0.5 * np.log2(2 * np.pi * np.e * variances / coder.step**2).sum()
    assert 8 * len(coder.pack(symbols)) / len(new) == pytest.approx(entropy, rel=0.02)


def test_every_changed_or_missing_byte_of_an_archive_is_noticed(tmp_path):
    path, model = tmp_path / "a", "ab" * 16
    blocks = [archive.Block(2, b"12345678", {"id": ["é", None]}), archive.Block(1, b"", {})]
    archive.write(path, model, 1.5, blocks)
    assert list(archive.Archive(path, model).blocks(2)) == blocks
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(DataError):
                archive.Archive(path, model)


@given(st.lists(st.tuples(st.sampled_from([0.0, 0.5, 40, 41, 1e9]), st.integers(-1, 1)), max_size=30))
def test_ranking_metrics_match_scikit_learn(pairs):
    scores, labels = map(np.array, zip(*pairs, (1.0, 0), (2.0, 1), strict=True))
    known = labels[labels >= 0], scores[labels >= 0]
    expected = {"auroc": roc_auc_score(*known), "average_precision": average_precision_score(*known)}
    assert judge(scores, labels) == pytest.approx(expected, abs=1e-6)
