# Embeddings or activations: NPY, NPZ, safetensors, Parquet or CSV, or a folder of them. See docs/dictionaries.md.
_target_: aesweep.data.vectors.source.VectorSource
path: null
key: null # The tensor or list column, where a file has several.
batch_size: auto
val_fraction: 0.05
test_fraction: 0.05
