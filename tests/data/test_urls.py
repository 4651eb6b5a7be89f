"""Every format from a web server on loopback, with and without range requests."""

from itertools import count

import pytest

from hepclass.data import remote
from hepclass.data.sources import find_sources
from hepclass.errors import InputError
from hepclass.urls import public_settings, public_text, split_tree
from tests.data.tables import WRITERS, lists, reader
from tests.servers import Ranges, WholeFiles, serving
from tests.support import gaussian_columns

COLUMNS = gaussian_columns(400, shift=0, seed=1)
SUFFIXES = [suffix for suffix in WRITERS if suffix != "_parts"]


@pytest.fixture(scope="module", params=[WholeFiles, Ranges])
def running(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for suffix in SUFFIXES:
        WRITERS[suffix](folder / f"a{suffix}", COLUMNS)
    for name in ("2017/b 1.root", "2018/b 2.root", "2018/late/b 10.root", "2017/c[1].root"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).symlink_to(folder / "a.root")
    with serving(folder, request.param) as server:
        yield server


@pytest.fixture
def site(running, monkeypatch):
    monkeypatch.setattr(remote, "SECONDS_BEFORE_RETRIES", (0,) * 6)
    running.requests, running.refusal = [], lambda _: None
    return running


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_url_reads_like_a_file(site, suffix):
    assert lists(reader(f"{site.url}/a{suffix}").read(COLUMNS)) == lists(COLUMNS)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_request_is_tried_again(site, suffix):
    numbers = count()
    site.refusal = lambda _: 503 if next(numbers) % 5 == 0 else None
    assert lists(reader(f"{site.url}/a{suffix}").read(COLUMNS)) == lists(COLUMNS)


@pytest.mark.parametrize(("status", "retried"), [(503, True), (403, False)])
def test_a_lasting_failure_is_named(site, status, retried):
    site.refusal = lambda _: status
    with pytest.raises(InputError, match=rf"/a.root cannot be read: {status} \w+") as caught:
        reader(f"{site.url}/a.root?authz=SECRET")
    assert "SECRET" not in str(caught.value)
    assert (len(site.requests) > 2) == retried  # One try is a HEAD and a GET.


def test_a_query_is_sent_as_typed_and_a_tree_may_follow(site):
    query = "?sig=a%2Fb%2B%3D&path=/x*"
    table = reader(f"{site.url}/a.root{query}:Events")
    assert lists(table.read(COLUMNS)) == lists(COLUMNS)
    assert set(site.requests) == {f"/a.root{query}"}


def test_globs_trees_and_stamps(site):
    sources = find_sources([f"{site.url}/*.root:Events"])
    assert [each.name for each in sources] == [f"{site.url}/a.rntuple.root", f"{site.url}/a.root"]
    assert sources[0].tree == "Events"
    assert all(sources[0].stamp())


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("201[78]/b *.root", ["2017/b%201.root", "2018/b%202.root"]),
        ("2018/**/*.root?authz=T", ["2018/b%202.root", "2018/late/b%2010.root"]),
        ("2017/c[1].root", ["2017/c[1].root"]),
        ("2018/", ["2018/b%202.root"]),
    ],
)
def test_globs_over_folders(site, pattern, expected):
    sources = find_sources([f"{site.url}/{pattern}"])
    assert [each.name for each in sources] == [f"{site.url}/{name}" for name in expected]
    assert all(each.stamp().size for each in sources)
    assert all(("authz" in path) == ("authz" in pattern) for path in site.requests)


def test_a_folder_that_cannot_be_listed_is_not_left_out(site):
    site.refusal = lambda request: 403 if "2018" in request.path else None
    with pytest.raises(InputError, match="2018/ cannot be listed: 403"):
        find_sources([f"{site.url}/*/*.root"])


def test_a_missing_url(site):
    with pytest.raises(InputError, match=r"gone.root cannot be read: 404"):
        reader(f"{site.url}/gone.root")


def test_urls_that_differ_only_in_the_query():
    sources = find_sources(["https://host/get?id=1", "https://host/get?id=2"])
    assert len({each.name for each in sources}) == 2
    with pytest.raises(InputError, match="listed twice"):
        find_sources(["https://host/a.root?authz=1", "https://host/a.root?authz=2"])


@pytest.mark.parametrize(
    "url",
    [
        "https://me:SECRET@host/a.root",
        "https://me:SE@CRET@host/a.root?SECRET",
        "root://host//a.root?xrd.wantprot=unix&authz=zteos64:SECRET",
        "simplecache::s3://key:SECRET@bucket/a.root?k=SECRET",
    ],
)
def test_no_form_of_secret_is_shown(url):
    assert split_tree(url) == (url, None)
    assert "CRET" not in public_text(f"--set files=[{url}, '{url}']: wrong.")
    assert "CRET" not in public_settings(url)
    assert public_settings(f"{url}:tree").endswith("/a.root:tree")
