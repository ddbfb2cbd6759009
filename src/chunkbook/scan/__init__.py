"""Indexing many files, and choosing the variables of each."""
