"""Choosing a parser, and what is known of each kind of file."""

import subprocess
import sys
from pathlib import Path

import pytest

from chunkbook import formats
from chunkbook.errors import FormatError
from chunkbook.storage.bytesource import ByteSource
from chunkbook.storage.opening import open_handle

from support import envi_files
from support.helpers import day, refusal, write


def parsed(path):
    with open_handle(str(Path(path).resolve())) as handle:
        return formats.parse(ByteSource(handle, {}))


@pytest.mark.parametrize("text", ['{"version": 1}', '\ufeff <?xml version="1.0"?>\n<VRTDataset/>'])
def test_references_are_told_by_their_class(text):
    Path("a").write_text(text, encoding="utf-8")
    with pytest.raises(formats.HoldsReferences):
        parsed("a")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE HTML>", "an HTML page"),
        (b"\x89HD", "ends inside its signature"),
        (b"\x1f\x8b\x08\x00", "unpacked first"),
        (b"PK\x03\x04", "a zip archive"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"words", "starts with b'words'"),
    ],
)
def test_what_is_not_data_is_named(data, cause):
    Path("a").write_bytes(data)
    with pytest.raises(FormatError, match=cause) as caught:
        parsed("a")
    assert not isinstance(caught.value, formats.HoldsReferences)


def test_only_tiffs_have_overviews():
    assert "only TIFFs have overviews" in refusal(write("a.nc", day(0)), overview=1)


def test_which_kinds_have_a_sidecar():
    envi_files.write("a.img")
    assert formats.has_sidecar(parsed("a.img")[0])
    assert not formats.has_sidecar(parsed(write("a.nc", day(0)))[0])


def test_a_plugin_has_the_version_of_its_package(tmp_path, monkeypatch):
    record = tmp_path / "site" / "grids-2.5.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Name: grids\nVersion: 2.5\n")
    (record / "entry_points.txt").write_text("[chunkbook.formats]\ndaygrid = never_imported\n")
    monkeypatch.setenv("PYTHONPATH", str(record.parent), prepend=":")
    kinds = ["plugin daygrid", "plugin gone", "hdf5", ""]
    code = f"from chunkbook import formats; print([formats.parser_version(kind) for kind in {kinds}])"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == str(["2.5", "not installed", "", ""])
