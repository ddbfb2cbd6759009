"""From a selection to values: find the pieces, fetch their byte ranges, and decode them."""
