"""From what the user named (files, folders, globs, URLs, lists and templates) to a list of files."""
