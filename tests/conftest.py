import os
import secrets
import shutil
import threading
from types import SimpleNamespace

import hdf5plugin  # noqa: F401 (before netCDF4, whose own filter plugins do not work in h5py)
import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture
def serve():
    """serve(folder) starts a loopback server, with its `url` and a list of the ranges `served`."""
    from support.servers import Server

    servers = []

    def start(folder):
        servers.append(server := Server(folder))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    yield start
    for server in servers:
        server.closing.set()
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """The storage options of a MinIO server, which has a private bucket named 'bucket'."""
    from obstore.store import S3Store

    from support.emulators import free_ports, listening

    if not shutil.which("minio"):
        pytest.skip("no S3 server; `make s3` installs one")
    port, console_port = free_ports(2)
    home = tmp_path_factory.mktemp("minio")
    (home / "data/bucket").mkdir(parents=True)
    options = {"endpoint": f"http://127.0.0.1:{port}", "access_key_id": "tester", "secret_access_key": "not-a-secret"}
    environment = {
        "HOME": str(home),
        "MINIO_ROOT_USER": options["access_key_id"],
        "MINIO_ROOT_PASSWORD": options["secret_access_key"],
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    addresses = ["--address", f"127.0.0.1:{port}", "--console-address", f"127.0.0.1:{console_port}"]
    with listening(["minio", "server", "--quiet", *addresses, home / "data"], port, environment):
        S3Store("bucket", config=options, client_options={"allow_http": True}).put("ready", b"")
        yield options


@pytest.fixture
def bucket(s3):
    """An empty prefix on that server: its `url`, the `options` as a dict and as `flags`, and obstore's `store`."""
    from obstore.store import S3Store

    prefix = secrets.token_hex(4)
    store = S3Store("bucket", prefix=prefix, config=s3, client_options={"allow_http": True})
    flags = [f"--storage-option={key}={value}" for key, value in s3.items()]
    return SimpleNamespace(url=f"s3://bucket/{prefix}", options=dict(s3), flags=flags, store=store)


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, tmp_path_factory, monkeypatch):
    """With none of the user's credentials or cache."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "AZURE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    private = tmp_path_factory.getbasetemp() / "private" / tmp_path.name
    monkeypatch.setenv("XDG_CACHE_HOME", str(private))
    monkeypatch.setenv("NETRC", str(private / "netrc"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(private / "aws-config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(private / "aws-credentials"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")  # for the reference libraries' sake
