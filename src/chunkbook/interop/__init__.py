"""Other people's formats of references, in and out."""
