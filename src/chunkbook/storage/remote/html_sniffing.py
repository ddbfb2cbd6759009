"""Telling a web page from a data file by its first bytes."""

import re

from chunkbook.storage.remote.failures import PageInstead

SNIFFED_BYTES = 1024

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_HTML_DOCUMENT = re.compile(
    rb"\s*(?:<\?xml[^>]*>\s*|<!--(?:(?!-->).)*-->\s*)*<(?:!doctype\s+html|html)[\s>]", re.I | re.S
)
_HTML_TAG = re.compile(
    rb"<(?:!doctype\s+html|html|head|body|form|title|meta|script|center|div|h[1-3]|p|br)[\s/>]", re.I
)


def refuse_html(start: bytes, is_called_html: bool) -> None:
    """Raise PageInstead if a file that begins with `start` is a web page.

    The Content-Type alone decides nothing, since some servers call every file HTML. But where it says HTML, any
    text with a common tag is a page, and not only a well-formed document.
    """
    start = start[:SNIFFED_BYTES].removeprefix(_BYTE_ORDER_MARK)
    is_binary_or_json = b"\0" in start or start.lstrip().startswith(b"{")
    is_loose_html = is_called_html and not is_binary_or_json and _HTML_TAG.search(start)
    if is_loose_html or _HTML_DOCUMENT.match(start):
        raise PageInstead("an HTML page, not data (a server's error or login page?)")
