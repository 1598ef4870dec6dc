"""Nothing about the test rows reaches the model, and nothing else reaches the test split."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sensors import sensors, with_gaps
from training_kit import spec, train

from aesweep.data.dataset import SPLITS
from aesweep.data.images.source import ImageSource
from aesweep.data.ratings.source import RatingsSource
from aesweep.data.source import prepare
from aesweep.data.tables.source import TableSource
from aesweep.errors import DataError

BRIEF = ("model.hidden=[8]", "model.code_size=2", "trainer.max_epochs=1")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(table, test=None, kind=TableSource, **options):
    table.to_csv("t.csv", index=False)
    if test is not None:
        test.to_csv(options.setdefault("test_path", "test.csv"), index=False)
    return prepare(kind(path="t.csv", **options), Path("cache"))


def rows(dataset, name):
    return dataset.split(name).take(slice(None))


def assert_same_weights(one, other, *overrides):
    ours, theirs = (train(each, [spec(*(overrides or BRIEF))])[0].checkpoint.weights for each in (one, other))
    np.testing.assert_equal(ours, theirs)


@settings(max_examples=8)
@given(
    st.sampled_from(["standard", "minmax", "none"]),
    st.integers(-(10**13), 10**13),
    st.integers(2, 400),
    st.booleans(),
)
def test_any_test_file_gives_the_same_weights(scale, factor, count, gaps):
    table = (sensors(90) / 40).assign(gear=["low", "high", "high"] * 30, kind=["ok"] * 80 + ["bad"] * 10)
    other = (with_gaps if gaps else pd.DataFrame)(sensors(count, 1) * factor)
    other = other.assign(gear=[f"gear {n}" for n in range(count)], kind="bad")
    options = {"scale": scale, "label": "kind", "normal": "auto"}
    assert_same_weights(load(table, table[-20:], **options), load(table, other, **options))


def test_rows_held_out_for_testing_do_not_change_the_weights():
    table = sensors(200) / 40
    first = load(table, scale="none")
    tested = np.isin(table.s0.astype(np.float32), rows(first, "test")[:, 0]) & np.isin(
        table.s1.astype(np.float32), rows(first, "test")[:, 1]
    )
    table[tested] = with_gaps(table[tested] * 100)
    assert tested.sum() == 20
    assert_same_weights(first, load(table, scale="none"))


def test_a_test_file_of_ratings_changes_no_weight():
    random = np.random.default_rng(0)
    user, item = np.nonzero(random.random((40, 20)) < 0.5)
    table = pd.DataFrame({"user": user, "item": item, "rating": random.integers(1, 6, len(user))})
    tests = (
        table[:50].assign(rating=1),
        pd.concat([table[50:99], table.assign(user=user + 100, item=item + 50)]),
    )
    assert_same_weights(*(load(table, test, RatingsSource) for test in tests), "model=autorec", BRIEF[-1])


def test_a_test_file_is_the_whole_split():
    table = sensors(300).assign(kind=["ok", "ok", "bad"] * 100)
    dataset = load(
        table, sensors(40, 1).assign(kind=["ok", "bad", "bad", "bad"] * 10), label="kind", normal="auto"
    )
    assert [np.bincount(dataset.split(name).labels).tolist() for name in SPLITS] == [[180], [20], [10, 30]]
    assert "100 left out" in dataset.description.note


def test_test_labels_that_training_lacks_are_named():
    table = sensors(90).assign(kind=["ok", "ok", "bad"] * 30)

    def tested(*labels):
        return load(table, sensors(2, 1).assign(kind=labels), label="kind", normal="auto")

    dotted = tested("ok.", "bad.")
    assert "'ok.' as 'ok'" in dotted.description.note and dotted.split("test").labels.tolist() == [0, 1]
    assert "match none in training: 'worse'" in tested("ok", "worse").description.note
    with pytest.raises(DataError, match=r"\('0', '1'\) match none in t.csv \('bad', 'ok'\)"):
        tested(0, 1)


def test_copies_stay_in_one_split_and_a_far_commoner_row_trains():
    distinct = sensors(60)
    table = pd.concat([distinct] * 4 + [distinct[:1] * 0] * 200).sample(frac=1, random_state=0)
    for seed in range(8):
        dataset = load(table.assign(row_id=range(len(table))), split_seed=seed, scale="none")
        train, val, test = ({row.tobytes() for row in rows(dataset, name)} for name in SPLITS)
        assert (len(train | val | test), len(train), len(val), len(test)) == (61, 49, 6, 6)
        assert bytes(32) in train


def test_copies_of_images_stay_in_one_split():
    np.save("a.npy", np.random.default_rng(0).integers(0, 256, (30, 4, 4), np.uint8).repeat(3, 0))
    Path("folder").mkdir()
    for number, image in enumerate(np.load("a.npy")):
        Image.fromarray(image).save(f"folder/{number}.png")
    for path in ("a.npy", "folder"):
        dataset = prepare(ImageSource(path=path), Path("cache"))
        assert [len(np.unique(rows(dataset, name), axis=0)) for name in SPLITS] == [24, 3, 3]


def test_minmax_scaling_suits_the_cross_entropy():
    dataset = load(sensors(60), sensors(30, 1) + 5, scale="minmax")
    assert rows(dataset, "test").max() > 1
    assert train(dataset, [spec(*BRIEF, "model.loss=bce")])[0].status == "finished"


def test_whole_groups_are_split_by_their_latest_time():
    patient = np.arange(100) % 10
    table = sensors(100).assign(patient=patient, copy=patient + 0.5, day=np.arange(100) // 10 + 9 - patient)
    dataset = load(table, group="patient", time="day", scale="none")
    assert [set(rows(dataset, name)[:, -1]) for name in SPLITS[1:]] == [{1.5}, {0.5}]


def test_mvtecs_layout_trains_on_good_parts_and_leaves_the_masks_out():
    counts = {"train/good": 20, "test/good": 3, "test/scratch": 4, "ground_truth/scratch": 4}
    for folder, count in counts.items():
        Path("all/widget", folder).mkdir(parents=True)
        for number in range(count):
            image = Image.effect_noise((8, 8) if "train" in folder else (30, 9), 40)
            image.convert("L" if "train" in folder else "RGB").save(f"all/widget/{folder}/{number}.png")
    dataset = prepare(ImageSource(path="all/widget", normal="auto"), Path("cache"))
    assert [np.bincount(dataset.split(name).labels).tolist() for name in SPLITS] == [[18], [2], [3, 4]]
    assert dataset.domain.shape == (1, 8, 8)
    with pytest.raises(DataError, match=r"data\.path=all/widget"):
        prepare(ImageSource(path="all"), Path("cache"))
