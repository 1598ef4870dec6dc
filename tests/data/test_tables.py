import gzip
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aesweep.data import dataset as dataset_module
from aesweep.data.codec import Piece, codec_for
from aesweep.data.dataset import ANOMALY_CLASSES, SPLITS, Description
from aesweep.data.memory import keep
from aesweep.data.named import Digits
from aesweep.data.source import prepare
from aesweep.data.tables import delimited
from aesweep.data.tables.opening import open_table
from aesweep.data.tables.source import TableSource
from aesweep.data.tables.writing import write_table
from aesweep.errors import AesweepError, DataError

ROWS = 60


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "order id": [f"A{n:03}" for n in range(ROWS)],
            "day": pd.date_range("2024-01-01", periods=ROWS).strftime("%Y-%m-%d"),
            "price": rng.uniform(900, 3000, ROWS).round(2),
            "Größe": rng.normal(0, 3, ROWS).round(2),
            "count": rng.integers(0, 9, ROWS),
            "city": rng.choice(["Köln", "São Paulo", "Paris, TX"], ROWS),
            "remark": [f"The parcel number {n} came on time." for n in range(ROWS)],
        }
    )
    table.loc[[3, 40], "Größe"] = np.nan
    return table


def load(content, name="t.csv", **settings):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return prepare(TableSource(path=name, **settings), Path("cache"))


def codec_of(dataset):
    return codec_for(dataset.description)


def rows_of(codec, raw):
    return np.concatenate([piece.rows for piece in codec.read(raw)])


def whole(dataset, name):
    return dataset.split(name).take(slice(None))


def csv(table, **options):
    return table.to_csv(index=False, **options)


def binary(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def test_columns_get_their_roles_and_the_note_says_so(frame):
    described = load(csv(frame)).description
    assert described.columns == ("price", "Größe", "count", "city=Köln", "city=Paris, TX", "city=São Paulo")
    assert described.note == (
        "60 rows (48 train, 6 validate, 6 test): 3 numeric columns and 1 categorical (city). "
        "Set aside: order id (id), day (date), remark (text)."
    )


def with_lines(text, change):
    return "\n".join(change(text.splitlines())) + "\n"


SAVINGS = {
    "semicolons.csv": lambda t: csv(t, sep=";", decimal=","),
    "quoted commas.csv": lambda t: csv(t, decimal=",", quoting=1),
    "tabs.tsv": lambda t: csv(t, sep="\t"),
    "windows.csv": lambda t: csv(t, sep=";", lineterminator="\r\n").encode("cp1252"),
    "bom.CSV": lambda t: csv(t).encode("utf-8-sig"),
    "unicode.txt": lambda t: csv(t, sep="\t").encode("utf-16"),
    "old mac.csv": lambda t: csv(t, lineterminator="\r"),
    "packed.csv.gz": lambda t: gzip.compress(csv(t).encode()),
    "titles.csv": lambda t: "Sales, all shops\nExported,2024\n\n" + csv(t),
    "comments.csv": lambda t: "# a, b, c, d, e, f, g\n# more\n" + csv(t),
    "sep line.csv": lambda t: "sep=;\n" + csv(t, sep=";"),
    "empty columns.csv": lambda t: with_lines(csv(t), lambda lines: [f",{line},," for line in lines]),
    "empty rows.csv": lambda t: with_lines(csv(t), lambda lines: [*lines[:9], "", " ", *lines[9:], ",,,,,,"]),
    "spaces.csv": lambda t: csv(t, sep="|", quoting=2).replace("|", ", "),
    "index.csv": lambda t: t.to_csv(),
    "markers.csv": lambda t: csv(t, na_rep="n/a"),
    "thousands.csv": lambda t: csv(t.assign(price=t.price.map("${:,.2f}".format))),
    "trailing minus.csv": lambda t: csv(
        t.assign(Größe=t.Größe.astype("string").str.replace(r"-(.*)", r"\1-", regex=True))
    ),
    "brackets.csv": lambda t: csv(
        t.assign(Größe=t.Größe.astype("string").str.replace(r"-(.*)", r"(\1)", regex=True))
    ),
    "german.csv": lambda t: csv(
        t.assign(price=[f"{p:_.2f} €".replace(".", ",").replace("_", ".") for p in t.price]),
        sep=";",
        decimal=",",
    ),
    "t.parquet": lambda t: binary(t.astype({"city": "category"}).to_parquet),
    "t.xlsx": lambda t: binary(lambda file: t.to_excel(file, index=False, startrow=2, startcol=1)),
}


@pytest.mark.parametrize("name", SAVINGS)
def test_a_table_saved_another_way_gives_the_same_data(frame, name):
    clean, saved = load(csv(frame)), load(SAVINGS[name](frame), name)
    assert (saved.fingerprint, saved.description.columns) == (clean.fingerprint, clean.description.columns)
    np.testing.assert_array_equal(rows_of(codec_of(clean), name), rows_of(codec_of(clean), frame))


def test_blocks_do_not_change_the_data(frame, monkeypatch):
    frame["remark"] += '\nA second line, with "quotes" in it.'
    frame.loc[:30, "price"] = np.nan
    at_once = load(csv(frame))
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    monkeypatch.setattr(dataset_module, "BLOCK_VALUES", 40)
    in_blocks = load(csv(frame), "again.csv")
    for name in SPLITS:
        np.testing.assert_allclose(whole(in_blocks, name), whole(at_once, name), atol=1e-6)


def numbered(line, *rows):
    return "\n".join([line, *(f"{n * 7 % 11};{n}.5" for n in range(1, 12)), *rows]) + "\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (numbered("a;b", "", "3;about 4"), "line 14: column 'b' has 'about 4'.*data.missing"),
        (numbered("a;b", "3;inf"), "line 13: column 'b' has 'inf'"),
        (numbered("a;b", "3;4,25"), "line 13: column 'b' has '4,25'"),
        (numbered("a;b", "3"), "line 13 has 1 cell where the other rows have 2"),
        (numbered("a;b", "3;4;5"), "line 13 has 3 cells"),
        (numbered("a;b", '"3;4', "5;6"), "a quote is out of place"),
        (numbered("a;b", "Total;70"), "line 13.*sums the others"),
        ("a;b\n" + "".join(f"{n};{n},125\n" for n in range(1, 9)), "line 2.*decimals or for thousands"),
        ("a,b\n" + "".join(f"{n % 3},{n}.5 kg\n" for n in range(30)), "line 2: column 'b' has '0.5 kg'"),
        ("a,b\n" + "1,2,3\n" * 9, "header has 2 names"),
        ("x\n" + "1,5\n" * 9, "header has 1 names"),
        ("a;b\n2,6;992\n" + "1,5;1,360\n" * 9, "line 3.*decimals or for thousands"),
        ("a,b\n", "no rows of data"),
        ("", "is empty"),
        ("a,b\n1,2\n3,5\n", "too few samples"),
        (np.random.default_rng(0).bytes(4000), "not a table"),
    ],
    ids=range(16),
)
def test_a_doubtful_table_is_refused_with_the_place_and_cause(content, message):
    with pytest.raises(DataError, match=message):
        load(content)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.npy", "t.npz"])
def test_a_broken_file_is_named(name):
    with pytest.raises(DataError, match=f"Cannot read {name}"):
        load(b"PK not what its name says", name)


def test_object_arrays_are_never_unpickled():
    np.save("t.npy", np.array([{"a": 1}] * 9), allow_pickle=True)
    with pytest.raises(DataError, match="Python objects"):
        load(None, "t.npy")


def test_a_stated_decimal_mark_settles_the_doubt():
    content = "a;b\n" + "".join(f"{n};{n},125\n" for n in range(1, 9))
    codecs = [codec_of(load(content, decimal=mark, scale="none")) for mark in ("comma", "point")]
    highs = [rows_of(codec, "t.csv").max() for codec in codecs]
    assert highs == [8.125, 8125]


@pytest.mark.parametrize("separator", [",", ";", "\t", "  "])
def test_a_table_without_a_header_loses_no_row(separator):
    values = np.random.default_rng(0).normal(size=(20, 3)).round(4)
    np.savetxt("t.txt", values, "%.4f", separator)
    codec = codec_of(load(None, "t.txt", scale="none"))
    np.testing.assert_allclose(rows_of(codec, "t.txt"), values, rtol=1e-6)


@pytest.mark.parametrize("names", [range(3), range(2019, 2022), np.linspace(400, 700, 9)])
def test_numbers_can_name_columns(names):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, len(names))), columns=names)
    assert load(csv(table)).description.columns == tuple(map(str, names))


def test_roles_and_markers_can_be_stated(frame):
    frame.loc[::4, "price"] = -200
    assert "add data.missing=[-200]" in load(csv(frame)).description.note
    dataset = load(
        csv(frame), missing=-200, categorical="count", ignore=("GRÖSSE",), label="city", scale="none"
    )
    assert dataset.description.columns[:3] == ("price", "count=0", "count=1")
    assert dataset.description.classes == ("Köln", "Paris, TX", "São Paulo")
    assert sum(np.isnan(whole(dataset, name)[:, 0]).sum() for name in SPLITS) == 15
    with pytest.raises(DataError, match="Did you mean 'price'"):
        load(csv(frame), label="prise")


def test_scaling_and_categories_come_from_the_training_split_alone(frame):
    other = frame.assign(price=frame.price * 100, city="Oslo")
    other.to_csv("test.csv", index=False)
    dataset = load(csv(frame), test_path="test.csv")
    train, test = whole(dataset, "train"), whole(dataset, "test")
    np.testing.assert_allclose([np.nanmean(train[:, :3], 0), np.nanstd(train[:, :3], 0) - 1], 0, atol=1e-5)
    assert (len(train), train.shape[1], len(test)) == (54, 6, ROWS)
    assert test[:, 0].min() > 50
    assert not test[:, 3:].any()


def test_groups_stay_whole(frame):
    frame["shop"] = np.arange(ROWS) % 12
    dataset = load(csv(frame.assign(copy=frame.shop)), group="shop", scale="none", ignore="city")
    shops = [set(whole(dataset, name)[:, -1]) for name in SPLITS]
    assert list(map(len, shops)) == [10, 1, 1]
    assert len(set.union(*shops)) == 12


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])
def test_the_latest_times_test(frame, form):
    table = frame.assign(day=pd.to_datetime(frame.day).dt.strftime(form), age=np.arange(ROWS) / 2)
    dataset = load(csv(table.sample(frac=1, random_state=0)), time="day", scale="none", ignore="city")
    assert [whole(dataset, name)[:, -1].max() for name in SPLITS] == [23.5, 26.5, 29.5]


def test_dates_that_read_both_ways_need_a_format():
    content = "day,x\n" + "".join(f"0{d}/0{m}/2024,{d * m}.5\n" for d in range(1, 5) for m in range(1, 5))
    with pytest.raises(DataError, match="day or the month"):
        load(content, time="day")
    assert whole(load(content, time="day", time_format="%d/%m/%Y", scale="none"), "test").max() == 16.5


@pytest.mark.parametrize("normal", ["auto", 0, "0"])
def test_only_normal_rows_train_and_scale(normal):
    y = (np.arange(100) % 10 == 0).astype(float)
    np.savez("t.npz", X=np.arange(200).reshape(100, 2) % 7 + 1000 * y[:, None].astype(int), y=y)
    dataset = load(None, "t.npz", normal=normal)
    assert dataset.description.classes == ANOMALY_CLASSES
    assert [dataset.split(name).labels.sum() for name in SPLITS] == [0, 0, 10]
    np.testing.assert_array_equal(whole(dataset, "test")[:, 0] > 100, dataset.split("test").labels)


def test_a_named_data_set_can_have_one_normal_class(tmp_path):
    every, one = (prepare(Digits(normal=normal), tmp_path) for normal in (None, 3))
    np.testing.assert_array_equal(
        whole(one, "train"), whole(every, "train")[every.split("train").labels == 3]
    )
    np.testing.assert_array_equal(one.split("test").labels, every.split("test").labels != 3)
    with pytest.raises(AesweepError, match="no sample has the label '12'"):
        prepare(Digits(normal=12), tmp_path)


def test_the_cache_follows_the_content(frame):
    first = load(csv(frame))
    assert load(csv(frame)).folder == first.folder
    assert load(csv(frame.assign(price=frame.price[::-1].to_numpy()))).fingerprint != first.fingerprint


def test_a_row_is_the_same_alone_reordered_and_in_training(frame):
    dataset = load(csv(frame))
    codec = codec_of(dataset)
    rows = rows_of(codec, frame)
    shuffled = frame.iloc[:, ::-1].rename(columns=str.upper).drop(columns="REMARK").assign(extra=1)
    np.testing.assert_array_equal(rows_of(codec, shuffled), rows)
    np.testing.assert_array_equal(rows_of(codec, frame[3:4]), rows[3:4])
    assert {row.tobytes() for row in whole(dataset, "train")} < {row.tobytes() for row in rows}
    with pytest.raises(DataError, match=r"lacks columns.*'price'.*Did you mean 'prices'"):
        rows_of(codec, frame.rename(columns={"price": "prices"}))


def test_rows_go_back_to_the_users_own_table(frame, tmp_path):
    codec = codec_of(load(csv(frame, sep=";", decimal=",")))
    shifted = frame.set_axis(range(100, 160))
    (piece,) = codec.read(shifted)
    pd.testing.assert_frame_equal(codec.restore(piece), shifted, check_dtype=False, atol=1e-4)
    assert list(codec.ids(piece)) == ["order id"]
    np.testing.assert_array_equal(codec.by_part(np.ones((1, 6))), [[1, 1, 1, 3]])
    readers = {"o.csv": lambda p: pd.read_csv(p, sep=";", decimal=","), "o.parquet": pd.read_parquet}
    readers["o.xlsx"] = lambda path: pd.read_excel(path, engine="calamine")
    for name, read in readers.items():
        codec.write(codec.read("t.csv"), tmp_path / name)
        pd.testing.assert_frame_equal(read(name), frame, check_dtype=False, atol=1e-4)
    assert list(codec.restore(Piece(piece.rows))) == ["price", "Größe", "count", "city"]
    assert next(iter(codec.restore(Piece(piece.rows, ids=codec.ids(piece))))) == "order id"


def test_arrays_go_back_as_arrays(tmp_path):
    values = np.random.default_rng(0).normal(50, 9, (30, 4)).astype(np.float32)
    np.save("t.npy", np.asfortranarray(values))
    codec = codec_of(load(None, "t.npy"))
    for name in ("o.npy", "o.npz"):
        codec.write((replace(p, rows=p.rows[::-1]) for p in codec.read(values)), tmp_path / name)
    np.testing.assert_allclose(np.load("o.npy"), values[::-1], rtol=1e-6)
    np.testing.assert_array_equal(np.load("o.npz")["X"], np.load("o.npy"))
    np.testing.assert_array_equal(rows_of(codec, pd.DataFrame(values).iloc[:, ::-1]), rows_of(codec, values))
    with pytest.raises(DataError, match="has 3 columns, and the model reads 4"):
        rows_of(codec, values[:, :3])


def test_categories_are_quoted_and_guarded_as_other_text_is():
    write_table(
        [pd.DataFrame({"cause": pd.Categorical(["12,5", "=1+1", None, "12,5"]), "n": 1})], Path("t.csv")
    )
    assert pd.read_csv("t.csv").cause.fillna("").tolist() == ["12,5", "'=1+1", "", "12,5"]


def test_written_text_never_becomes_a_formula(tmp_path):
    table = pd.DataFrame({"=a": ["=1+1", "{=2}", "-3", "@x"]})
    for name in ("o.csv", "o.xlsx"):
        write_table([table], tmp_path / name)
    assert (tmp_path / "o.csv").read_text().split() == ["'=a", "'=1+1", "{=2}", "-3", "'@x"]
    pd.testing.assert_frame_equal(pd.read_excel("o.xlsx", engine="calamine", dtype=str), table)


def test_a_fault_late_in_the_input_leaves_no_output(frame, tmp_path, monkeypatch):
    codec = codec_of(load(csv(frame)))
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    (tmp_path / "bad.csv").write_text(csv(frame) + "Z,2024-01-01,much,1,1,Köln,\n", "utf-8")
    with pytest.raises(DataError, match="line 62"):
        codec.write(codec.read("bad.csv"), tmp_path / "out" / "o.csv")
    assert not list((tmp_path / "out").iterdir())


def test_data_in_memory_is_kept_by_its_content(frame, tmp_path):
    settings = keep(frame, frame["count"] > 4, tmp_path)
    assert keep(frame.copy(), frame["count"] > 4, tmp_path) == settings
    dataset = load(None, settings["data.path"], label=settings["data.label"])
    assert dataset.description.classes == ("false", "true")
    np.testing.assert_array_equal(whole(dataset, "train"), whole(load(csv(frame)), "train"))


@given(
    st.lists(st.floats(-1e9, 1e9).map(lambda x: round(x, 2)), min_size=1, max_size=8),
    st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\u202f", ","), ("'", ".")]),
)
def test_numbers_survive_any_pair_of_marks(numbers, marks):
    codec = codec_for(Description("", "table", (1,)))
    texts = [f"{number:_.2f}".replace(".", marks[1]).replace("_", marks[0]) for number in numbers]
    np.testing.assert_array_equal(rows_of(codec, pd.DataFrame({"x": texts}))[:, 0], np.float32(numbers))


@given(st.integers(3, 300), st.floats(0.01, 0.45), st.floats(0.01, 0.45))
def test_every_split_gets_its_share_and_at_least_one_row(rows, val, test):
    counts = np.bincount(TableSource(path="t", val_fraction=val, test_fraction=test).assign(np.zeros(rows)))
    assert counts.min() >= 1
    np.testing.assert_allclose(counts[1:], [rows * val, rows * test], atol=1.5)


def test_a_table_trains_with_its_missing_cells_left_out(frame, sweep):
    frame.to_csv("my größe [1].csv", index=False)
    results = sweep("data=table", "data.path=my größe [1].csv", "data.ignore=[count]", "model.code_size=5")
    assert results.table()["val/mse"][0] < 0.7


def test_codes_and_recurring_words_are_categories_and_a_label_is_no_input():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=900), "area": rng.choice(["02134", "10001", "94103"], 900)})
    table["account"] = [f"{n:07}" for n in rng.permutation(90_000)[:900]]
    table["town"] = [f"Town {n % 150}" for n in range(900)]
    table["sex"] = ["FEMALE."] + ["MALE", "FEMALE"] * 449 + ["MALE"]
    table["Class"], table["target"] = rng.choice(["a", "b"], 900), rng.integers(0, 2, 900)
    described = (dataset := load(csv(table))).description
    assert described.columns[:4] == ("x", "area=02134", "area=10001", "area=94103")
    assert len(described.columns) == 4 + 150 + 2 and described.columns[-2:] == ("sex=FEMALE", "sex=MALE")
    assert "account (id), Class (likely label), target (likely label). Use data.label=Class" in described.note
    codec = codec_of(dataset)
    np.testing.assert_array_equal(rows_of(codec, pd.read_csv("t.csv")), rows_of(codec, "t.csv"))


def test_the_rarest_of_very_many_categories_share_a_feature_and_are_not_new(monkeypatch):
    monkeypatch.setattr("aesweep.data.tables.fitting.ONE_HOT_LIMITS", (4, 4))
    towns = np.repeat(list("abcdefg"), [90, 80, 70, 40, 20, 20, 20])
    dataset = load(csv(pd.DataFrame({"town": towns, "x": np.arange(340) / 3})))
    assert dataset.description.columns == ("town=a", "town=b", "town=c", "town=d", "x")
    rows = rows_of(codec_of(dataset), pd.DataFrame({"town": ["c", "d", "g", "z"], "x": 0}))
    assert rows[:, :4].tolist() == [[0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0, 1], [0, 0, 0, 0]]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("marker", ["Infinity", "-inf", "9.9e37"])
def test_a_declared_missing_value_keeps_its_column(frame, name, marker):
    frame["price"] = frame.price.mask(frame.index < 20, float(marker)).astype(np.float32)
    content = binary(frame.to_parquet) if "parquet" in name else csv(frame).replace(",inf,", ",Infinity,")
    dataset = load(content, name, missing=marker)
    assert sum(np.isnan(whole(dataset, split)[:, 0]).sum() for split in SPLITS) == 20


def test_the_sheet_and_the_refusal_of_totals_hold_in_use(frame):
    with pd.ExcelWriter("t.xlsx") as book:
        pd.concat([frame, frame]).assign(price=1).to_excel(book, sheet_name="larger", index=False)
        frame.to_excel(book, sheet_name="wanted", index=False)
    codec = codec_of(load(None, "t.xlsx", sheet="wanted"))
    frame.to_excel("only.xlsx", index=False)
    for name in ("t.xlsx", "only.xlsx"):
        np.testing.assert_array_equal(rows_of(codec, name), rows_of(codec, frame))
    Path("sums.csv").write_text(csv(frame) + "Total,,99999,1,1,,\n")
    with pytest.raises(DataError, match=r"line 62.*sums the others"):
        rows_of(codec, "sums.csv")


@given(st.lists(st.text("'=+-@(|!ve1", min_size=1, max_size=5), min_size=1, max_size=6))
def test_text_is_read_back_as_it_was_written_and_never_runs(texts):
    write_table([pd.DataFrame({"word": ["+ve", "-ve", *texts], "x": 0.5})], Path("o.csv"))
    written = pd.read_csv("o.csv", dtype=str).word
    assert written[:2].tolist() == ["+ve", "-ve"]
    assert not written.str.match(r"[=@]|[+-].*[(|!=]").any()
    (block,) = open_table("o.csv", header=True).blocks()
    assert block.columns["word"].to_pylist()[2:] == texts


@pytest.mark.parametrize("source", ["t.csv", "t.parquet", "frame"])
@pytest.mark.parametrize("output", ["o.csv", "o.parquet", "o.xlsx"])
def test_large_ids_survive_every_format(frame, source, output):
    ids = pd.array([None, *(2**60 + 7 * n for n in range(1, ROWS))], "Int64")
    frame = frame.assign(serial=ids)
    codec = codec_of(load(csv(frame)))
    frame.to_parquet("t.parquet")
    (piece,) = codec.read(frame if source == "frame" else source)
    for each in (piece, Piece(piece.rows, ids=codec.ids(piece))):
        codec.write([each], Path(output))
        (block,) = open_table(output).blocks()
        assert list(map(int, block.columns["serial"].to_pylist()[1:])) == list(ids[1:])


@pytest.mark.parametrize("start", ["", "a,b\n" + "1.5,2\n" * 50])
def test_a_line_without_an_end_is_refused(start):
    with pytest.raises(DataError, match="line of over 4 MB"):
        load(start + "1.5," * 5_000_000)
