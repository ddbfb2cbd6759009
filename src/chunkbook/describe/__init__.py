"""What a recipe holds: as plain values (`facts`, typed in `info_types`), as text, and as HTML for a notebook."""
