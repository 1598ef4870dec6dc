"""Embeddings and activations: rows of numbers on one common scale, with any text beside them."""

from aesweep.data.kinds import DataKind

KIND = DataKind(
    "vectors",
    f"{__name__}.codec.VectorCodec",
    graph=f"{__name__}.graph.Scaled",
    recognises=f"{__name__}.reading.holds_vectors",
)
