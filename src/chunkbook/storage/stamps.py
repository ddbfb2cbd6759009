"""Whether what was read from a file may be kept for as long as the file has the same stamp."""

from chunkbook.model.source import Stamp

_SETTLING_SECONDS = 2
"""A file whose date is in whole seconds may change again under the same date until it is this old."""


def can_tell_versions_apart(stamp: Stamp) -> bool:
    """Return whether the stamp has a date, or an ETag that stands for the file's bytes."""
    return stamp.modified != 0 or _has_exact_etag(stamp)


def would_show_next_change(stamp: Stamp, read_at: float) -> bool:
    """Return whether any change to a file after `read_at`, in seconds since 1970, would give it another stamp."""
    if _has_exact_etag(stamp) or stamp.modified % 10**9:
        return True
    return stamp.modified != 0 and abs(read_at - stamp.modified / 1e9) > _SETTLING_SECONDS


def _has_exact_etag(stamp: Stamp) -> bool:
    """A weak ETag may stay when the bytes change, and nginx's only repeats the date and the size."""
    of_nginx = f'"{stamp.modified // 10**9:x}-{stamp.size:x}"'
    return stamp.etag not in ("", of_nginx) and not stamp.etag.startswith("W/")
