"""Which login a web server gets: one from the storage options, one from .netrc, or none."""

import netrc
import os
from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import urlsplit

from chunkbook.errors import UsageError
from chunkbook.storage.access import Access, is_true, place_from_user
from chunkbook.storage.remote.failures import storage_option

_EARTHDATA_LOGIN_HOSTS = ("https://urs.earthdata.nasa.gov", "https://uat.urs.earthdata.nasa.gov")
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def netrc_path() -> str:
    """Return where the user's .netrc is, if there is one."""
    return os.path.expanduser(os.environ.get("NETRC", "~/.netrc"))


def authorization(place: str, data_host: str, access: Access) -> str:
    """Return the Authorization header for `place`, or '' if it gets none.

    `data_host` is where the file is; `place` differs from it after a redirect. Each host gets only its own login,
    except that the data host's login host gets the data host's.
    """
    options = access.options_for(place)
    if is_true(options.get("anonymous")):
        return ""
    if own := _from_options(options):
        return own
    data_options = access.options_for(data_host)
    if _is_login_host(place, data_options) and (lent := _from_options(data_options)):
        return lent
    return _from_netrc(place, access)


def _is_login_host(place: str, data_options: Mapping[str, str]) -> bool:
    if is_true(data_options.get("anonymous")):
        return False
    if "login_host" in data_options:
        return place == place_from_user(data_options["login_host"])
    return place in _EARTHDATA_LOGIN_HOSTS


def _from_options(options: Mapping[str, str]) -> str:
    if options.get("bearer_token"):
        return f"Bearer {options['bearer_token']}"
    if "username" in options:
        return _basic(options["username"], options.get("password", ""))
    return ""


def _basic(username: str, password: str) -> str:
    encoded = b64encode(f"{username}:{password}".encode())
    return f"Basic {encoded.decode()}"


def _from_netrc(place: str, access: Access) -> str:
    """A recipe can name any host. So the `default` entry is not used, and a recipe cannot choose plain HTTP."""
    parts = urlsplit(place)
    is_safe = parts.scheme == "https" or access.is_named(place) or parts.hostname in _THIS_MACHINE
    if not is_safe or parts.hostname in (None, "default"):
        return ""
    try:
        entries = netrc.netrc(netrc_path()).hosts
    except OSError:
        return ""
    except (netrc.NetrcParseError, UnicodeError):
        remedy = f"Correct it, or pass {storage_option('anonymous', True)}."
        raise UsageError(f"{netrc_path()}: is malformed\n{remedy}") from None
    if parts.hostname not in entries:
        return ""
    username, _account, password = entries[parts.hostname]
    return _basic(username, password)
