"""A pytest plugin that runs a fixed part of the suite, spread over all of it: `-p support.sampling --sample 4`."""


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, default=1, metavar="N", help="run every Nth test of each file")


def pytest_collection_modifyitems(config, items):
    by_file = {}
    for item in items:
        by_file.setdefault(item.path, []).append(item)
    step = config.getoption("sample")
    chosen = [item for of_file in by_file.values() for item in of_file[::step]]
    config.hook.pytest_deselected(items=list(set(items) - set(chosen)))
    items[:] = chosen
