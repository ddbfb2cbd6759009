"""The manual's examples run, its commands parse, and its links lead somewhere.

Each page gets a folder with the sample archive `sst/` and, unless the page builds it, `sst.recipe`. Its `sh`, `python`
and `r` blocks then run in order. When you write a page:

- To check a result, `assert` it, or put a `text` block straight after the example. That is what the example must
  print, where `...` stands for anything. If it starts with `error:`, the example must fail with that message.
- A block whose first line is a comment such as `# sst.toml` is written to that file.
- For more sample files, let the page run a script in `examples/`, or add `manual_files/PAGE.py` beside this module.
  That runs in the folder first.
- `https://host` serves the folder, the buckets in `BUCKETS` hold `sst/`, and `tcp://scheduler:8786` is a Dask cluster.
  `http://127.0.0.1:8000` is `chunkbook serve sst.recipe`.
  An example with any other address needs the line `<!-- not run: REASON -->` above it.
"""

import json
import os
import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from chunkbook.cli import app

from support.aggregations import require_cfapyx
from support.emulators import s3_client
from support.manual import ROOT, Reader, command_lines, examples
from support.sample import copy_sample_archive
from support.serving import serve_command

PAGES = {page.stem: page for page in sorted(ROOT.glob("*.md"))}
PAGES |= {page.relative_to(ROOT / "docs").as_posix()[:-3]: page for page in sorted(ROOT.glob("docs/**/*.md"))}
# The tests of the source formats, of plugins, of the specification and of the R package run these.
RUN_ELSEWHERE = re.compile("sources/.*|plugins|format|r")
TO_RUN = [name for name, page in PAGES.items() if examples(page) and not RUN_ELSEWHERE.fullmatch(name)]
BUCKETS = ("bucket", "mine", "open-data")
SERVERS = {"http://127.0.0.1:8000": "recipe_server", "https://host": "web_server", "tcp://scheduler:8786": "scheduler"}
LOCAL_ADDRESS = re.compile(rf"(http|tcp)://127\.0\.0\.1|s3://({'|'.join(BUCKETS)})")


@pytest.fixture
def web_server(serve, tmp_path):
    return serve(tmp_path).url


@pytest.fixture
def recipe_server():
    with serve_command("sst.recipe") as server:
        yield server.url


@pytest.fixture
def scheduler():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_port": 0, "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **options) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def buckets(s3, monkeypatch):
    """Fill the buckets, and give the reader keys for them: in the environment, and in the profile 'work'."""
    client = s3_client(s3)
    existing = [bucket["Name"] for bucket in client.list_buckets()["Buckets"]]
    for bucket in BUCKETS:
        if bucket not in existing:
            client.create_bucket(Bucket=bucket)
        for file in Path("sst").glob("*.nc"):
            client.put_object(Bucket=bucket, Key=file.as_posix(), Body=file.read_bytes())
    resources = ["arn:aws:s3:::open-data", "arn:aws:s3:::open-data/*"]
    public = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": resources}
    client.put_bucket_policy(Bucket="open-data", Policy=json.dumps({"Version": "2012-10-17", "Statement": [public]}))

    settings = {"endpoint_url": s3["endpoint"], **{key: s3[key] for key in ("access_key_id", "secret_access_key")}}
    for key, value in settings.items():
        monkeypatch.setenv(f"AWS_{key.upper()}", value)
    config = Path(os.environ["AWS_CONFIG_FILE"])
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(
        f"[profile work]\nendpoint_url = {s3['endpoint']}\n"
        f"aws_access_key_id = {s3['access_key_id']}\naws_secret_access_key = {s3['secret_access_key']}\n"
    )
    return s3["endpoint"]


def on_this_machine(example, request):
    """Start the servers that an example needs, and return it with their addresses in place of the page's."""
    code = example.code
    if "s3://" in code:
        code = code.replace("https://minio.example.org", request.getfixturevalue("buckets"))
    for address, fixture in SERVERS.items():
        if address in code:
            code = code.replace(address, request.getfixturevalue(fixture))
    for address in re.findall(r"\w+://[\w.-]+", code):
        assert LOCAL_ADDRESS.fullmatch(address), f"{address} is not on this machine; mark the example as not run"
    return example._replace(code=code)


@pytest.mark.parametrize("name", TO_RUN)
def test_examples_run(name, request, tmp_path, tmp_path_factory):
    copy_sample_archive(tmp_path, tmp_path_factory)
    more_files = Path(__file__).parent / "manual_files" / f"{PAGES[name].stem}.py"
    if more_files.exists():
        runpy.run_path(more_files)
    if re.search(r'-o sst\.recipe|save\("sst\.recipe"\)', PAGES[name].read_text(encoding="utf-8")):
        Path("sst.recipe").unlink()

    reader = Reader()
    for example in examples(PAGES[name]):
        if example.is_run and example.language != "text":
            if 'engine="CFA"' in example.code:
                require_cfapyx()
            reader.follow(on_this_machine(example, request))


@pytest.mark.parametrize("name", PAGES)
def test_flags_exist(name):
    """Also in the examples that are not run."""
    known = get_command(app).commands
    code = "".join(example.code for example in examples(PAGES[name]) if example.language == "sh")
    for line in command_lines(code):
        program, *arguments = shlex.split(line, comments=True)
        if program == "chunkbook" and arguments[0] != "--help":
            flags = {flag for parameter in known[arguments[0]].params for flag in parameter.opts}
            assert {word for word in arguments if word.startswith("--")} <= flags, line


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = PAGES[name]
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def navigation():
    return re.findall(r"- (\S+)\.md$", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"), re.MULTILINE)


def test_every_page_is_in_the_navigation():
    """`make docs` fails otherwise."""
    assert set(navigation()) == {name for name, page in PAGES.items() if page.parent != ROOT}


@pytest.mark.parametrize("name", ["README", "index"])
def test_tables_of_contents_follow_the_navigation(name):
    table = PAGES[name].read_text(encoding="utf-8").partition("| To do this | Read |")[2].partition("\n\n")[0]
    linked = re.findall(r"\]\((?:docs/)?(\S+?)\.md\)", table)
    optional = re.compile("index|CONTRIBUTING|reference/.*|sources/.*")
    expected = [page for page in navigation() if not optional.fullmatch(page)]
    assert [page for page in linked if not optional.fullmatch(page)] == expected


def test_the_code_that_contributing_names_exists():
    names = re.findall(r"`([\w/]+\.py):(\w+)`", PAGES["CONTRIBUTING"].read_text(encoding="utf-8"))
    assert names
    for module, name in names:
        source = (ROOT / "src" / "chunkbook" / module).read_text(encoding="utf-8")
        assert re.search(rf"^(def|class) {name}\b", source, re.MULTILINE), f"{module} has no {name}"
