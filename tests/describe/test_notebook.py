"""The view of a recipe in a notebook."""

from html.parser import HTMLParser

import chunkbook

from support.helpers import day, write


def test_markup_stays_text_in_the_notebook_view():
    markup = '<script>alert("x")<script>'
    dataset = day(0, name=f"v{markup}", units=markup).assign_attrs({f"a{markup}": markup})
    tags, words, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = (lambda tag, attrs: tags.add(tag)), words.append
    parser.feed(chunkbook.build(write("<b>.nc", dataset))._repr_html_())
    assert tags == {"div", "p", "b", "details", "summary", "table", "tr", "td"}
    assert {markup, f"v{markup}", f"a{markup}", "<b>.nc", "(time, lat, lon)"} <= set(words)
