import contextlib
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from made_sweeps import HOSTILE, Page
from safetensors.numpy import load_file
from scipy import sparse

import aesweep

DRAW = np.random.default_rng(0)
TRUTH, PRESENT = DRAW.normal(size=(24, 16)), DRAW.random((2000, 24)).argsort(1) < 2
ROWS = (5 + 0.1 * (PRESENT * DRAW.uniform(0.5, 1.5, PRESENT.shape)) @ TRUTH).astype(np.float32)
TEXTS = [" ".join(f"topic{n:02}" for n in np.flatnonzero(row)) + f" {HOSTILE}" for row in PRESENT]
FRAME = pd.DataFrame({"text": TEXTS, "embedding": list(ROWS)})


@pytest.fixture(scope="module")
def swept(template, tmp_path_factory):
    with contextlib.chdir(shutil.copytree(template, tmp_path_factory.mktemp("dictionary") / "work")):
        brief = "model.expansion=3", "model.bottleneck.k=1,2,14", "trainer.max_epochs=4"
        return aesweep.sweep("dictionary", brief, data=FRAME, quiet=True)


def test_the_winner_is_as_sparse_as_the_data_and_not_the_densest(swept):
    assert swept.trials.set_index("model.bottleneck.k")["val/explained_variance"].idxmax() == 14
    codes, directions = swept.model.encode(ROWS), swept.model.directions
    assert (codes != 0).sum(1).max() == 2
    np.testing.assert_allclose(
        codes @ directions + swept.model.offset, swept.model.reconstruct(FRAME), atol=1e-4
    )
    section = Page(swept.report).texts["dictionary"]
    assert "Another seed finds" in section and "never fire" in section


@pytest.mark.parametrize("shape", [(48,), (4, 4, 3)])
def test_directions_of_tables_and_images_are_in_their_own_units(workdir, shape):
    rows = np.random.default_rng(0).uniform(0, 255, (200, *shape)).round()
    model = aesweep.sweep("model=dictionary", "trainer.max_epochs=1", data=rows, quiet=True).model
    rebuilt = np.moveaxis(model.reconstruct(rows), -1, 1).reshape(200, -1)
    np.testing.assert_allclose(model.encode(rows) @ model.directions + model.offset, rebuilt, atol=1e-2)


def test_codes_are_written_sparse_beside_their_text(swept, tmp_path):
    codes = swept.model.encode(FRAME)
    for name in ("codes.npz", "codes.parquet"):
        swept.model.encode(FRAME, tmp_path / name)
    np.testing.assert_array_equal(sparse.load_npz(tmp_path / "codes.npz").toarray(), codes)
    listed = pd.read_parquet(tmp_path / "codes.parquet")
    assert listed.text.tolist() == np.load(tmp_path / "codes.npz")["text"].tolist() == TEXTS
    np.testing.assert_array_equal(codes[9, listed.units[9]], listed["values"][9])


def test_a_unit_is_shown_with_the_rows_that_excite_it_most(swept):
    found, codes = swept.model.features(FRAME, top=3), swept.model.encode(FRAME)
    for unit, own in found.groupby("unit"):
        np.testing.assert_allclose(own.value, np.sort(codes[:, unit])[::-1][: len(own)])
        assert own.text.tolist() == [TEXTS[row] for row in own.row]


def test_an_export_has_the_weights_in_the_form_of_saelens(swept, tmp_path):
    swept.model.export(tmp_path / "copy")
    weights = load_file(tmp_path / "copy/sae_weights.safetensors")
    assert json.loads((tmp_path / "copy/cfg.json").read_text())["k"] == 2
    codes = aesweep.load(tmp_path / "copy").encode(ROWS)
    np.testing.assert_allclose((ROWS @ weights["W_enc"] + weights["b_enc"]) * (codes > 0), codes, atol=1e-3)


def test_onnx_gives_the_same_code(swept, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    swept.model.export(tmp_path / "it.onnx")
    (codes,) = runtime.InferenceSession(tmp_path / "it.onnx").run(["code"], {"input": ROWS[:50]})
    np.testing.assert_allclose(codes, swept.model.encode(ROWS[:50]), atol=1e-3)


@pytest.mark.browser
def test_the_page_is_searched_and_its_text_stays_text(swept, tmp_path, page):
    swept.model.features(FRAME, tmp_path / "features.html")
    page.goto((tmp_path / "features.html").as_uri())
    page.get_by_label("Search").fill("topic07")
    shown = page.locator("section").first.locator("li").all_inner_texts()
    assert len(shown) == 8 and all("topic07" in each and HOSTILE in each for each in shown)
    assert not page.locator("main img, main script").count()
