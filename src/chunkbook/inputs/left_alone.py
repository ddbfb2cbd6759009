"""The part of an archive that an update takes to be as it was, because it is to look only from some date on."""

from collections.abc import Collection, Set
from dataclasses import dataclass

from chunkbook.inputs.names import natural_order
from chunkbook.inputs.parsing import resolve_folder_links
from chunkbook.inputs.unlisted import KnownFiles, with_separator
from chunkbook.model.options import Input


@dataclass(frozen=True)
class LeftAlone:
    """The files, remote folders and inputs from a template for which the `known` files stand in for a look."""

    known: KnownFiles
    files: Set[str] = frozenset()
    folders: Set[str] = frozenset()
    inputs: Set[Input] = frozenset()

    def files_of(self, item: Input) -> list[str] | None:
        """Return the known files of an input that is left alone, or None for any other input."""
        if item not in self.inputs:
            return None
        location = real_location(item)
        if location in self.known and not item.pattern:
            files = [location]
        else:
            files = natural_order(self.known.matching(location, item.pattern or "**"))
        return [member for file in files for member in natural_order(self.known.unpacked(file))]

    def folder_contents(self) -> dict[str, list[str]]:
        """Return what is known to lie directly in each of the remote folders."""
        contents = {}
        for folder in self.folders:
            inside = [file.removeprefix(folder) for file in self.known.starting_with(folder)]
            contents[folder] = [folder + name for name in dict.fromkeys(map(_first_name, inside))]
        return contents

    def unlisted(self, folder: str, pattern: str, listed: Collection[str]) -> list[str]:
        """Return those of the files that match a glob in `folder`, and are not `listed`."""
        if not self.files:
            return []
        return [file for file in self.known.matching(folder, pattern, but_for=listed) if file in self.files]


def real_location(item: Input) -> str:
    """Return an input's file or folder as a recipe has it, with links to folders resolved."""
    return resolve_folder_links([with_separator(item.location) if item.pattern else item.location])[0]


def _first_name(path: str) -> str:
    """Return the name that a path in a URL starts with. That of a folder keeps its slash."""
    name, slash, _ = path.partition("?")[0].partition("/")
    return name + slash if slash else path
