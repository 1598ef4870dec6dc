import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from aesweep.data.codec import Piece, codec_for
from aesweep.data.dataset import SPLITS
from aesweep.data.images.source import ImageSource
from aesweep.data.named import Digits
from aesweep.data.source import prepare
from aesweep.data.tables.source import TableSource
from aesweep.errors import DataError

RAMP = np.add.outer(np.arange(8) * 20, np.arange(12) * 8).astype(np.uint8)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(name, image=None, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    (image or Image.fromarray(RAMP)).save(name, **options)


def fill(folder, count=10):
    for n in range(count):
        put(f"{folder}/{n}.png", Image.fromarray(RAMP + n))


def load(path="pictures", **settings):
    return prepare(ImageSource(path=path, **settings), Path("cache"))


def codec_of(dataset):
    return codec_for(dataset.description)


def rows_of(codec, raw):
    return np.concatenate([piece.rows for piece in codec.read(raw)])


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return {"image": Image.fromarray(RAMP).rotate(90, expand=True), "exif": exif, "quality": 100}


def black_ink():
    return {"image": Image.fromarray(np.dstack([0 * RAMP] * 3 + [255 - RAMP]))}


FORMS = {
    "deep.png": lambda: {"image": Image.fromarray(RAMP.astype(np.uint16) * 257)},
    "float.tif": lambda: {"image": Image.fromarray(RAMP.astype(np.float32) / 255)},
    "turned.jpg": turned,
    "turned.png": turned,
    "alpha.png": black_ink,
    "palette.gif": lambda: {"image": Image.fromarray(RAMP).convert("P")},
    "print.JPG": lambda: {"image": Image.fromarray(RAMP).convert("CMYK"), "quality": 100},
    "rgb.bmp": lambda: {"image": Image.fromarray(RAMP).convert("RGB")},
}


@pytest.mark.parametrize("color", ["grey", "rgb"])
def test_every_form_of_one_picture_loads_as_that_picture(color):
    for name, form in FORMS.items():
        put(f"pictures/{name}", **form())
    dataset = load(color=color)
    assert dataset.domain.shape == (3 if color == "rgb" else 1, 8, 12)
    assert "resized" not in dataset.description.note
    stored = np.concatenate([dataset.split(name).take(slice(None)) for name in SPLITS])
    for rows in (stored, rows_of(codec_of(dataset), "pictures")):
        assert len(rows) == len(FORMS)
        assert np.abs(rows.reshape(-1, 8, 12) * 255 - RAMP).max() < 2.1


def test_sixteen_bits_keep_their_precision():
    for n in range(5):
        put(f"pictures/{n}.png", Image.fromarray(RAMP.astype(np.uint16)))
    np.testing.assert_allclose(load().split("train").take(slice(1))[0] * 65535, RAMP.ravel(), rtol=1e-6)


def test_folders_are_classes_and_hidden_files_are_not_samples():
    for folder in ("cat", "dog/puppies", ".ipynb_checkpoints", "cat/.thumbs", "__MACOSX/cat"):
        fill(f"pictures/{folder}")
    for name in ("cat/._0.png", "cat/notes.txt"):
        Path("pictures", name).write_bytes(b"\0")
    dataset = load()
    assert dataset.description.classes == ("cat", "dog")
    assert dataset.description.note.startswith("20 images in 2 classes (16 train, 2 validate, 2 test)")
    assert load(normal="dog").split("test").labels.sum() == 10


def test_a_corrupt_image_is_named():
    fill("pictures")
    buffer = io.BytesIO()
    Image.effect_noise((64, 64), 50).save(buffer, "png")
    Path("pictures/cut.png").write_bytes(buffer.getvalue()[:900])
    with pytest.raises(DataError, match=r"cut\.png is not a whole image"):
        load()


def test_split_folders_are_not_taken_for_classes():
    fill("pictures/train")
    fill("pictures/test", 3)
    assert len(load().split("test")) == 3
    assert load().fingerprint == load("pictures/train", test_path="pictures/test").fingerprint


def test_a_glitch_in_an_array_of_images_does_not_set_its_range():
    images = np.random.default_rng(0).normal(20, 1, (50, 4, 4))
    images[[3, 30], 1, 1] = 1e12
    np.save("a.npy", images)
    dataset = load("a.npy")
    assert "in images 4, 31" in dataset.description.note
    assert np.nanstd(dataset.split("train").take(slice(None))) > 0.1


def test_images_come_back_under_their_names_at_their_sizes():
    fill("pictures", 11)
    put("pictures/more/large.jpg", Image.fromarray(RAMP).resize((60, 50)))
    codec = codec_of(load())
    (piece,) = codec.read("pictures")
    assert list(codec.ids(piece)["file"][-3:]) == ["9.png", "10.png", "more/large.jpg"]
    codec.write([piece], Path("out"))
    np.testing.assert_array_equal(Image.open("out/3.png"), RAMP + 3)
    assert Image.open("out/more/large.jpg").size == (60, 50)
    for target, message in (("out", "exists already"), ("one.png", "several images")):
        with pytest.raises(DataError, match=message):
            codec.write([piece], Path(target))


@pytest.mark.parametrize("name", ["../x.png", "/x.png", "a/../../x.png", "x.sh"])
def test_a_stored_name_stays_inside_the_output_folder(name, tmp_path):
    codec = codec_of(prepare(Digits(), Path("cache")))
    name = f"{tmp_path}{name}" if name.startswith("/") else name
    with pytest.raises(DataError, match="cannot name an image"):
        codec.write([Piece(np.zeros((1, 64), np.float32), ids={"file": np.array([name])})], Path("out"))
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


def test_large_images_are_reduced_unless_a_size_is_given():
    for n in range(4):
        put(f"pictures/{n}.jpg", Image.new("RGB", (640, 480), "red"))
    assert [load(size=size).domain.shape for size in (None, 32, (6, 9))] == [
        (3, 96, 128),
        (3, 32, 32),
        (3, 6, 9),
    ]


@pytest.mark.parametrize("source", [ImageSource, TableSource])
def test_arrays_of_images_read_alike_in_any_usual_layout(source):
    images = np.random.default_rng(0).integers(0, 256, (12, 8, 6, 3), np.uint8)
    np.savez("a.npz", X=images, y=np.arange(12) % 2)
    dataset = prepare(source(path="a.npz"), Path("cache"))
    assert (dataset.domain.shape, dataset.description.classes) == ((3, 8, 6), ("0", "1"))
    codec, first = codec_of(dataset), images.transpose(0, 3, 1, 2)
    for raw in (images, first, first / 255, first.astype(float), first.reshape(12, -1)):
        (piece,) = codec.read(raw)
        np.testing.assert_allclose(piece.rows, first.reshape(12, -1) / 255, atol=1e-6)
        np.testing.assert_allclose(codec.restore(piece), raw, atol=1e-4)
    np.testing.assert_array_equal(codec.restore(Piece(piece.rows)), images)
    assert {row.tobytes() for row in dataset.split("val").take(slice(None))} < {
        r.tobytes() for r in piece.rows
    }
    with pytest.raises(DataError, match="has the shape"):
        rows_of(codec, images[:, :5])


def test_a_named_data_set_reads_its_own_units():
    from sklearn.datasets import load_digits

    pixels, codec = load_digits().data[:5], codec_of(prepare(Digits(), Path("cache")))
    for raw in (pixels, pixels / 16, pixels.reshape(5, 8, 8).astype(int), pd.DataFrame(pixels)):
        np.testing.assert_array_equal(rows_of(codec, raw), pixels / 16)
