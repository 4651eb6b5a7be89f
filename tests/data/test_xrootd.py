"""A real XRootD server on this machine. It needs `xrootd` on the PATH and hepclass[xrootd]."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from hepclass.data.sources import find_sources
from hepclass.engine.executor import thread_map
from hepclass.errors import InputError
from tests.data.tables import WRITERS, lists, reader
from tests.support import gaussian_columns

pytest.importorskip("fsspec_xrootd")
pytestmark = pytest.mark.skipif(not shutil.which("xrootd"), reason="there is no xrootd")

COLUMNS = gaussian_columns(400, shift=0, seed=1)
SUFFIXES = [suffix for suffix in WRITERS if suffix != "_parts"]


@pytest.fixture(scope="module")
def server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Not pytest's folder, which only its owner may enter: the server will not run as root.
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o777)
        for suffix in SUFFIXES:
            WRITERS[suffix](folder / f"a{suffix}", COLUMNS)
        settings = f"all.export {folder} r/o\nall.adminpath {folder}\nall.pidpath {folder}\n"
        (folder / "xrootd.cfg").write_text(settings + "xrd.allow host 127.0.0.1\n")
        command = ["xrootd", "-I", "v4", "-p", str(port), "-c", folder / "xrootd.cfg"]
        command += ["-R", "nobody"] if os.getuid() == 0 else []
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not answers(port):
                time.sleep(0.05)
            assert process.poll() is None
            yield SimpleNamespace(url=f"root://127.0.0.1:{port}/{folder}", folder=folder)
            process.kill()


def answers(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_threads_share_a_file(server, suffix):
    def read(_):
        return lists(reader(f"{server.url}/a{suffix}?authz=SECRET").read(COLUMNS))

    assert thread_map(read, range(12), 4) == [lists(COLUMNS)] * 12


@pytest.mark.parametrize("query", ["", "?authz=zteos64:SECRET"])
def test_globs(server, query):
    for name in ("b1.root", "b2.root", "b10.root"):
        shutil.copy(server.folder / "a.root", server.folder / name)
    sources = find_sources([f"{server.url}/b?.root{query}:Events"])
    assert [each.name for each in sources] == [f"{server.url}/b{k}.root" for k in (1, 2)]
    assert all(all(each.stamp()) and each.tree == "Events" for each in sources)


def test_a_replaced_file_is_noticed_and_read(server):
    path, other = server.folder / "c.root", gaussian_columns(300, shift=0, seed=2)
    for columns in (COLUMNS, other):
        path.unlink(missing_ok=True)
        WRITERS[".root"](path, columns)
        (source,) = find_sources([f"{server.url}/c*.root"])
        assert lists(reader(source.location).read(columns)) == lists(columns)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("closed/a.root", "permission denied"),
        ("closed/*.root", "permission denied"),
        ("closed.root", "permission denied"),
        ("gone.root", "no such file"),
    ],
)
def test_the_cause_is_named(server, name, cause):
    (server.folder / "closed").mkdir(mode=0, exist_ok=True)
    if not (closed := server.folder / "closed.root").exists():
        Path(shutil.copy(server.folder / "a.root", closed)).chmod(0)
    with pytest.raises(InputError, match=f"(?i){cause}") as caught:
        reader(f"{server.url}/{name}?authz=SECRET")
    assert "SECRET" not in str(caught.value)
    assert "damaged" not in str(caught.value)
