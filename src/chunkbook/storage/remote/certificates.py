"""The certificates that the environment tells us to trust, besides the system's."""

import os

CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE")


def named_bundles() -> tuple[str, ...]:
    """Return the files or folders of certificates that these variables name, each once, if they exist."""
    paths = dict.fromkeys(os.environ.get(variable, "") for variable in CA_VARIABLES)
    return tuple(filter(os.path.exists, paths))
