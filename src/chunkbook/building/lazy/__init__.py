"""Lazy recipes, which are made from two or three files of a series and index the others only when they are read.

`making` reads those few files, the anchors, and combines them into a small dataset, the sample. `rules` learns
from the sample how a file's times follow from its name, and `extending` stretches the sample over the whole series.
The pieces of the result are deferred: they name a file, but no address in it.

`reading` indexes the files that a selection touches and combines them with the anchors, as a build would. `checks`
refuses a file that is not as it was assumed to be, and `resolving` swaps the deferred pieces for real ones.

A VRT needs no addresses. For one, `assuming` lays out every file like the anchors, and `exporting` writes the result.
"""
