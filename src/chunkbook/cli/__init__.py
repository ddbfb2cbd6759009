"""The command line, with a module for each command. Commands import what they need late, so that --help is quick."""

from chunkbook.cli.app import app, main

__all__ = ["app", "main"]
