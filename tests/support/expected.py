"""Values as the conformance cases spell them. See conformance/README.md."""

import cftime
import numpy as np
import pandas as pd


def as_expected(variable):
    """Return the JSON for a variable that xarray has decoded."""
    values = variable.values.ravel()
    is_time = values.dtype.kind == "M" or any(isinstance(value, cftime.datetime) for value in values)
    return {
        "dimensions": list(variable.dims),
        "shape": list(variable.shape),
        "times" if is_time else "values": [_as_json(value) for value in values],
    }


def _as_json(value):
    if pd.isna(value):
        return None
    if isinstance(value, np.datetime64):
        return str(pd.Timestamp(value).round("s"))
    if isinstance(value, cftime.datetime):
        rounded = value + pd.Timedelta(500, "ms").to_pytimedelta()
        return rounded.replace(microsecond=0).isoformat(" ")
    if isinstance(value, bytes):
        return value.partition(b"\0")[0].decode(errors="replace")
    if isinstance(value, np.floating):
        return float(str(value))  # the fewest digits that give a float32 back
    return value.item() if isinstance(value, np.generic) else value
