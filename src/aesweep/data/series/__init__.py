"""Sensors over time. Every row is a sample, with the window of rows that ends in it."""

from aesweep.data.kinds import DataKind

KIND = DataKind("series", f"{__name__}.codec.SeriesCodec", split=f"{__name__}.split.WindowSplit")
