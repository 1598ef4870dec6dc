# Your own table: CSV, TSV, Parquet, XLSX, NPY or NPZ. docs/data.md describes every key.
_target_: aesweep.data.tables.source.TableSource
path: null
label: null # A column kept out of the inputs.
missing: [] # Cells that mean a missing value, beyond the usual ones such as NA.
numeric: [] # These three overrule what is decided from the columns' content.
categorical: []
ignore: []
batch_size: auto
val_fraction: 0.1
test_fraction: 0.1
