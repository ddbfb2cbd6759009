"""The server's memory of decoded chunks gives the same values as the files, and spares reading them again."""

import os
import time

import numpy as np
import pytest

import chunkbook
from chunkbook.server.served import open_served

from support.helpers import assert_selections_match, day, write_all

DEFLATED = {"tas": {"zlib": True, "chunksizes": (1, 2, 4)}}


def served_tas(inputs):
    return open_served({"sst": chunkbook.build(inputs)}).current("sst").tree["tas"].variable


def test_any_selection_has_the_right_values():
    tas = served_tas(write_all([day(0), day(1, 2), day(3)], encoding=DEFLATED))
    assert_selections_match(np.random.default_rng(0), tas, day(0, 1, 2, 3).tas.values, rounds=100)


def test_a_part_of_a_recent_read_is_not_fetched_again_while_its_file_is_there(serve, tmp_path):
    server = serve(tmp_path)
    tas = served_tas([f"{server.url}/{file}" for file in write_all([day(0), day(1)], encoding=DEFLATED)])
    tas[1].values[...] = 0  # what a caller does to its result must not show in the next
    server.forget()
    np.testing.assert_array_equal(tas[1, 3], day(1).tas[0, 3])
    assert [span for span in server.served if span[-1] > 1] == []
    os.remove("f1.nc")
    with pytest.raises(chunkbook.SourceNotFound):
        tas[1, 3].load()


def test_a_file_that_may_change_again_under_its_date_is_not_remembered(serve, tmp_path, monkeypatch):
    server = serve(tmp_path)
    (file,) = write_all([day(0)], encoding=DEFLATED)
    os.utime(file, (1_600_000_000, 1_600_000_000))
    handler = server.RequestHandlerClass.func
    send_header = handler.send_header
    monkeypatch.setattr(
        handler, "send_header", lambda self, name, text: send_header(self, name, 'W/"1"' if name == "ETag" else text)
    )
    tas = served_tas([f"{server.url}/{file}"])
    monkeypatch.setattr(time, "time", lambda: 1_600_000_000.5)
    tas[0].load()
    server.forget()
    np.testing.assert_array_equal(tas[0], day(0).tas[0])
    assert [span for span in server.served if span[-1] > 1]
