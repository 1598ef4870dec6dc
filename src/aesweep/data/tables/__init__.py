"""Tables: reading them as people save them, deciding what each column is, and writing them back."""

from aesweep.data.kinds import DataKind

KIND = DataKind("table", f"{__name__}.codec.TableCodec", f"{__name__}.graph.Columns", has_columns=True)
