"""Plots, and the notebook view."""

from html.parser import HTMLParser
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest
from matplotlib.figure import Figure

import chunkbook

from support.helpers import cli, day, write, write_all


@pytest.fixture
def drawn(monkeypatch):
    """The axes of each figure that is saved."""
    found, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda figure, *a, **k: found.extend(figure.axes) or save(figure, *a, **k))
    return found


@pytest.fixture
def recipe():
    return chunkbook.build(write_all([day(n, long_name="Air $\\temperature$") for n in range(3)]))


def test_a_map(recipe, drawn):
    recipe.plot("tas", "map.png", sel={"time": "2020-01-02"})
    axes, colorbar = drawn
    labels = axes.get_title(), axes.get_xlabel(), axes.get_ylabel(), colorbar.get_ylabel()
    assert labels == ("tas, time = 2020-01-02", "lon [degrees_east]", "lat [degrees_north]", "Air $\\temperature$ [K]")
    np.testing.assert_array_equal(axes.collections[0].get_array(), day(1).tas[0])
    assert matplotlib.image.imread("map.png").std() > 0.1


def test_a_line(recipe, drawn):
    recipe.plot("tas", "line.svg", sel={"lat": "1", "lon": 12})
    assert drawn[0].get_title() == "tas, lat = 0, lon = 10"
    np.testing.assert_array_equal(drawn[0].lines[0].get_ydata(), day(0, 1, 2).tas[:, 2, 1])


def test_dates_of_another_calendar(drawn):
    dataset = day(58, 59, 60)
    dataset.time.attrs["calendar"] = "360_day"
    chunkbook.build(write("f.nc", dataset)).plot("tas", "line.png", sel={"lat": 0, "lon": 0})
    assert drawn[0].get_xticklabels()[1].get_text() == "2020-02-30"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [("pr", "It has: "), ("tas --sel time=1999-01-01", "2020-01-01 to 2020-01-03"), ("tas --sel lat=80", "-20 to 20"),
     ("tas --sel depth=1", "no dimension"), ("tas --sel time=2020-01-01,lat=0,lon=0", "one value")],
)  # fmt: skip
def test_wrong_plots(recipe, arguments, words):
    recipe.save("r.recipe")
    result = cli("plot", "r.recipe", *arguments.split(), "-o", "map.png")
    assert result.returncode == 2 and words in result.stderr and not Path("map.png").exists()


def test_markup_stays_text_in_the_notebook_view():
    markup = '<script>alert("x")<script>'
    dataset = day(0, name=f"v{markup}", units=markup).assign_attrs({f"a{markup}": markup})
    tags, words, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = (lambda tag, attrs: tags.add(tag)), words.append
    parser.feed(chunkbook.build(write("<b>.nc", dataset))._repr_html_())
    assert tags == {"div", "p", "b", "details", "summary", "table", "tr", "td"}
    assert {markup, f"v{markup}", f"a{markup}", "<b>.nc", "(time, lat, lon)"} <= set(words)


def test_times_that_cannot_be_decoded_and_missing_coordinates(drawn):
    dataset = day(0, 1, lat=np.array([1, np.nan, 3]))
    dataset.time.attrs["units"] = "months since 2000-01-01"
    chunkbook.build(write("f.nc", dataset)).plot("tas", "map.png", sel={"time": 1})
    assert drawn[0].get_title() == "tas, time = 1"
