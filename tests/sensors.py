"""Made-up readings: of eight sensors driven by three factors, and of electricity meters."""

import numpy as np
import pandas as pd

MIXING = np.random.default_rng(1).normal(size=(3, 8))


def sensors(rows, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 3)) @ MIXING + 0.05 * random.normal(size=(rows, 8)) + 30
    return pd.DataFrame(values.round(3), columns=[f"s{n}" for n in range(8)])


def with_gaps(table, seed=0):
    """One sensor is missing in each row."""
    lost = np.random.default_rng(seed).integers(0, 8, len(table))
    return table.mask(lost[:, None] == np.arange(table.shape[1]))


def readings(rows, seed):
    random = np.random.default_rng(seed)
    load = random.uniform(1, 5, rows)
    table = pd.DataFrame({"id": [f"m{seed}-{n}" for n in range(rows)], "volts": 230 - 2 * load, "amps": load})
    table["watts"] = 230 * load + random.normal(0, 5, rows)
    table["turns"] = (300 * load).astype(int)
    table["gear"] = np.where(load > 3, "high", "low")
    return table
