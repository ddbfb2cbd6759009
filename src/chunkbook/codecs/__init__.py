"""From a layout and bytes to values, through libraries, from a fixed list of codecs."""
