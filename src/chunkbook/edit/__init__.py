"""Editing a dataset without reading or copying its data. Each function returns a new dataset.

The edits are spelled as in xarray, and give what xarray would give for the opened recipe. A name without a slash
matches in any group, and 'science/tas' names one variable or dimension.

| Module | Edits |
|---|---|
| `cutting`, `labels` | isel, and the positions for sel |
| `names` | drop_vars, rename |
| `attributes` | global attributes, and those of one variable |
| `coordinates` | assign_coords, set_coords |
| `dimensions` | expand_dims, squeeze, transpose, swap_dims |
| `relocating` | relocate |

`recording` turns a call into the JSON values that a recipe stores, so that an update can repeat it.
"""
