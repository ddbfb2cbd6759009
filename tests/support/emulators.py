"""Starting other people's servers on loopback, and standing in for the parts of a cloud that none of them has."""

import json
import os
import pickle
import secrets
import shutil
import socket
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote_plus

import pytest
import xarray as xr


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in sockets]


@contextmanager
def listening(command, port, environment=None):
    """Run a server with none of the user's environment, and wait until it takes connections."""
    environment = {"PATH": os.environ["PATH"], **(environment or {})}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            while not _is_listening(port):
                assert server.poll() is None, f"{command[0]} did not start"
                time.sleep(0.1)
            yield
        finally:
            server.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def use_tls(server):
    """Switch one of our web servers to HTTPS. Return the path of its certificate, which nothing trusts yet."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    subject = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem {subject}"
    subprocess.run(command.split(), check=True, capture_output=True)
    server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.tls.load_cert_chain("cert.pem", "key.pem")
    server.url = server.url.replace("http", "https")
    return os.path.abspath("cert.pem")


_FORKING = """import multiprocessing, pickle, sys, chunkbook
inputs, options = pickle.load(sys.stdin.buffer)
dataset = chunkbook.build(inputs, storage_options=options).to_xarray()
def read(_=None):
    return dataset.copy(deep=False).compute()
read()
with multiprocessing.get_context("fork").Pool(2) as pool:
    in_children = pool.map(read, range(4))
pickle.dump([*in_children, read()], sys.stdout.buffer)"""


def read_after_forking(inputs, options):
    """In a new process, read remote files; then read them in forked children, as a DataLoader does, and once more."""
    command = [sys.executable, "-c", _FORKING]
    return subprocess.run(command, input=pickle.dumps((inputs, options)), capture_output=True, timeout=120)


def assert_reads_after_forking(inputs, options, expected):
    result = read_after_forking(inputs, options)
    assert result.returncode == 0, result.stderr.decode()
    for dataset in pickle.loads(result.stdout):
        xr.testing.assert_identical(dataset, expected)


def s3_client(options):
    """Return botocore's client for the MinIO server with these storage options."""
    from botocore.session import Session

    return Session().create_client(
        "s3",
        region_name="us-east-1",
        endpoint_url=options["endpoint"],
        aws_access_key_id=options["access_key_id"],
        aws_secret_access_key=options["secret_access_key"],
    )


def public_bucket(options, folder, readable="*", listable=False):
    """Copy a folder to a new bucket on MinIO, in which anyone may read the keys that match. Return its name."""
    client, name = s3_client(options), f"public-{secrets.token_hex(4)}"
    client.create_bucket(Bucket=name)
    for path in Path(folder).rglob("*"):
        if path.is_file():
            client.put_object(Bucket=name, Key=path.relative_to(folder).as_posix(), Body=path.read_bytes())
    allowed = {"s3:GetObject": f"{name}/{readable}"} | ({"s3:ListBucket": name} if listable else {})
    statements = [
        {"Effect": "Allow", "Principal": "*", "Action": action, "Resource": f"arn:aws:s3:::{resource}"}
        for action, resource in allowed.items()
    ]
    client.put_bucket_policy(Bucket=name, Policy=json.dumps({"Version": "2012-10-17", "Statement": statements}))
    return name


def s3_error(status, code, **fields):
    """Return the answer of a stand-in, as S3 words an error."""
    more = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
    return status, {}, f'<?xml version="1.0"?>\n<Error><Code>{code}</Code>{more}</Error>'.encode()


def s3_listing(request, keys, page_size=1000):
    """Return a stand-in's answer to ListObjectsV2, for a bucket with these keys."""
    prefix, delimiter = request.query.get("prefix", ""), request.query.get("delimiter")
    entries = {}
    for key in sorted(key for key in keys if key.startswith(prefix)):
        name, slash, _ = key.removeprefix(prefix).partition("/")
        if delimiter and slash:
            entries[name + slash] = (
                f"<CommonPrefixes><Prefix>{quote_plus(prefix + name + slash)}</Prefix></CommonPrefixes>"
            )
        else:
            entries[key] = f"<Contents><Key>{quote_plus(key)}</Key><Size>1</Size></Contents>"
    start = int(request.query.get("continuation-token", 0))
    body = "".join(list(entries.values())[start : start + page_size])
    if start + page_size < len(entries):
        body += f"<IsTruncated>true</IsTruncated><NextContinuationToken>{start + page_size}</NextContinuationToken>"
    root = '<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">'
    return 200, {}, f"{root}<EncodingType>url</EncodingType>{body}</ListBucketResult>".encode()
