"""Writing outputs, so that they appear whole or not at all."""
