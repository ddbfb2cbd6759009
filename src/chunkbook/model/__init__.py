"""The values that the other packages pass around. No I/O happens here."""
