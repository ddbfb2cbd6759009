"""Local globs, folders and links, compared with the standard library."""

import glob
import os
from pathlib import Path

import pytest

from chunkbook.inputs.entries import LocalEntries

PATTERNS = ["*", "*.nc", ".*", "*/", "**", "**/*.nc", "*/*", "*/a.nc", "**/deep/?.nc", "[ab].nc", "absent/*", "a.nc/*"]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_matches_folders_and_links_are_those_of_the_standard_library(tmp_path, pattern):
    top = tmp_path / "top[1]"
    for name in ("a.nc", "b.txt", ".c.nc", "sub/a.nc", "sub/deep/d.nc", ".hidden/e.nc", "folder.nc/f.nc"):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).touch()
    for name, target in {"link.nc": "a.nc", "linked": "sub", "broken.nc": "nowhere"}.items():
        Path(top, name).symlink_to(target)

    entries = LocalEntries()
    matches = entries.matches(str(top), pattern)
    assert sorted(matches) == sorted(glob.glob(os.path.join(glob.escape(str(top)), pattern), recursive=True))
    assert entries.folders_among(matches) == set(filter(os.path.isdir, matches))
    assert entries.links_among(matches) == set(filter(os.path.islink, matches))


def test_a_folder_is_listed_once_for_all_its_globs(tmp_path, monkeypatch):
    for day in range(100):
        (tmp_path / f"{day}.nc").touch()
    listed = []
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    entries = LocalEntries()
    matches = entries.matches(str(tmp_path), "?.nc") + entries.matches(str(tmp_path), "??.nc")
    assert len(matches) == 100 and not entries.folders_among(matches) and not entries.links_among(matches)
    assert len(listed) == 1
