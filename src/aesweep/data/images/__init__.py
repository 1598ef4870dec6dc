"""Images, as files in folders or as arrays."""

from aesweep.data.kinds import DataKind

KIND = DataKind("images", f"{__name__}.codec.ImageCodec", f"{__name__}.graph.Pixels")
