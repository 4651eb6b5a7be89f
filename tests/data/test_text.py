import bz2
import gzip
import lzma

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hepclass.config.data import FriendSettings
from hepclass.data.formats import base, text
from hepclass.data.readers import open_source
from hepclass.data.sources import find_sources, with_friends
from hepclass.errors import InputError
from tests.data.tables import lists, reader

CLEAN = "event,pt,label\n1,1.5,s\n2,-2000.0,b\n3,0.25,b\n"
EXPECTED = {"event": [1, 2, 3], "pt": [1.5, -2000, 0.25], "label": ["s", "b", "b"]}
HEADER, _, BODY = CLEAN.partition("\n")


def read(folder, content, **layout):
    path = folder / "a.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = reader(path, **layout)
    return lists(table.read(table.names))


AS_PEOPLE_SAVE_IT = {
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "spaces": CLEAN.replace(",", " , "),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Selected events\n\n" + CLEAN,
    "title with a comma": "Selected events, 2018\n" + CLEAN,
    "padded title": "Selected events,,\n,,\n" + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": f"# by hand\n{HEADER}\n# first\n{BODY}",
    "commented rows": f'{HEADER}\n# 7,1.0,s\n  #8,2.0,b\n# a 5" screen\n{BODY}#9,1,"b\n',
    "comments in white space": f"{HEADER}\n# second run\n{BODY}\t# 9 1 b\n".replace(",", " "),
    "a commented first row": f"# {HEADER}\n# 7,1.0,s\n{BODY}".replace(",", " "),
    "oddly indented comments": CLEAN + "\t# 7,1,s\n\u00a0# 8,1,s\n\ufeff# 9,1,s\n",
    "comments around a commented header": (
        f"# made by hand\n# {HEADER}\n# - GeV -\n# checked by me\n{BODY}".replace(",", " ")
    ),
    "numpy.savetxt": "# " + CLEAN.replace(",", " "),
    "empty last columns": CLEAN.replace("\n", ",,,,,\n"),
    "pandas index": ",event,pt,label\n0,1,1.5,s\n1,2,-2000.0,b\n2,3,0.25,b\n",
    "quotes": '"event","pt","label"\n"1","1.5","s"\n2,-2e3,"b"\n3,.25,b\n',
    "signs": CLEAN.replace("-", "−").replace("1.5", "+1.5"),
}


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
def test_other_forms_give_the_clean_result(tmp_path, form):
    assert read(tmp_path, AS_PEOPLE_SAVE_IT[form]) == EXPECTED


@pytest.mark.parametrize(
    ("content", "layout"),
    [
        (BODY, {"columns": tuple(EXPECTED)}),
        (CLEAN, {"columns": tuple(EXPECTED)}),
        ("a,b,c\n" + BODY, {"columns": tuple(EXPECTED), "skip_rows": 1}),
        ("a,b,c\n" + CLEAN, {"skip_rows": 1}),
        (CLEAN.replace(",", ":"), {"delimiter": ":"}),
        (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
    ],
)
def test_settings_for_other_layouts(tmp_path, content, layout):
    assert read(tmp_path, content, **layout) == EXPECTED


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        (BODY, {}, "line 1: these are values.*`columns"),
        (BODY, {"columns": ("a", "b")}, "has 3 columns, but `columns` names 2"),
        (CLEAN, {"columns": ("a", "b", "c")}, "line 1: this looks like a header.*skip_rows: 1"),
        (CLEAN + "4,1.", {}, "line 5: 2 values where the table has 3 columns"),
        (CLEAN + "\n4,1.5 GeV,s\n", {}, "line 6: column 'pt' holds '1.5 GeV'"),
        (CLEAN + "####,1,s\n", {}, "line 5: column 'event' holds '####'"),
        (CLEAN.replace(",", ";").replace(".", ","), {}, "line 2: .*'1,5'.*set `decimal: ','`"),
        (CLEAN.replace(",", ";"), {"decimal": ","}, "line 2: column 'pt' holds '1.5'"),
        (CLEAN + "#DIV/0!,1,s\n", {}, "line 5: column 'event' holds '#DIV/0!'"),
        (CLEAN.replace(",s", ',"s'), {}, "line 2: a quote is not closed"),
        (CLEAN.replace(",b", ',"b'), {}, "line 3: a quote is not closed"),
        (CLEAN + "// 4,1,s\n", {}, "line 5 starts with '//'. If it is a comment"),
        (f'{HEADER}\n1,1,"a\n% b"\n %4,1,s\n', {}, "line 4 starts with '%'"),
        (f"# {HEADER}\n# a,b,c\n{BODY}", {}, "lines 1 and 2 could both be the header"),
        ("0,1,2\n3,4,5\n", {}, "line 1: these are values"),
        (CLEAN.replace("label", "pt"), {}, "has 2 columns called 'pt'"),
        ("a,b,c,d\n" + BODY, {}, "line 1: the header has 4 names, but the rows have 3"),
        (CLEAN.encode("utf-16"), {}, "not ROOT, Parquet or UTF-8 text"),
        ("", {}, "is empty"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, content, layout, message):
    with pytest.raises(InputError, match=f"a.csv.*{message}"):
        read(tmp_path, content, **layout)


def test_gaps_flags_and_long_ids(tmp_path):
    columns = read(
        tmp_path, f"id,x,ok,t\n{2**64 - 1},,True,NA\n{2**53 + 1},n/a,false,a\n1,inf,True,b"
    )
    expected = {
        "id": [2**64 - 1, 2**53 + 1, 1],
        "x": [np.nan, np.nan, np.inf],
        "ok": [True, False, True],
        "t": ["NA", "a", "b"],
    }
    np.testing.assert_equal(columns, expected)
    assert columns["id"][1] - 2**53 == 1


def test_blocks_lose_nothing_and_late_fractions_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 997)
    values = [*range(900), 0.5]
    rows = "".join(f'{value},"two\nlines"\n' for value in values)
    assert read(tmp_path, f"x,note\n{rows}") == {"x": values, "note": ["two\nlines"] * 901}
    with pytest.raises(InputError, match="line 1804: column 'x' holds 'oops'"):
        read(tmp_path, f"x,note\n{rows}oops,a\n")


def test_a_truncated_archive(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-12])
    with pytest.raises(InputError, match=r"a.csv.gz cannot be read.*incomplete"):
        reader(tmp_path / "a.csv.gz").read(["pt"])


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_archives(tmp_path, suffix, packer):
    (path := tmp_path / f"a.csv.{suffix}").write_bytes(packer.compress(CLEAN.encode()))
    assert lists(reader(path).read(EXPECTED)) == EXPECTED


def test_a_hash_in_a_value_starts_no_comment(tmp_path):
    columns = read(tmp_path, 'name,x\n"#tau",1\n"a\n# b",2\nc#,3\n#N/A,4\n')
    assert columns == {"name": ["#tau", "a\n# b", "c#", "#N/A"], "x": [1, 2, 3, 4]}


def test_values_that_resemble_other_comments(tmp_path):
    columns = read(tmp_path, 'name,x\n"% a",1\n"b\n// c",2\n//eos/d,3\n')
    assert columns == {"name": ["% a", "b\n// c", "//eos/d"], "x": [1, 2, 3]}


def test_a_friend_is_parsed_once(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 2**14)
    monkeypatch.setattr(base, "CHUNK_ENTRIES", 1000)
    n, parsed, read_csv = 100_000, [], text.csv.read_csv
    monkeypatch.setattr(
        text.csv, "read_csv", lambda data, *more: parsed.append(len(data)) or read_csv(data, *more)
    )
    pq.write_table(pa.table({"x": np.arange(n)}), tmp_path / "a.parquet", row_group_size=1000)
    (tmp_path / "b.csv").write_text("y\n" + "".join(f"{2 * x}\n" for x in range(n)))
    friend = FriendSettings(files="b.csv")
    (source,) = with_friends(find_sources(["a.parquet"], tmp_path), friend, tmp_path)
    chunks = list(open_source(source).chunks(["x", "y"]))
    assert len(chunks) == 100
    assert all((chunk.columns["y"] == 2 * chunk.columns["x"]).all() for chunk in chunks)
    assert sum(parsed) < 1.5 * (tmp_path / "b.csv").stat().st_size

    (tmp_path / "b.csv").write_text("y\n" + "1\n" * (n - 1) + "oops\n")
    with pytest.raises(InputError, match="line 100001: column 'y' holds 'oops'"):
        list(open_source(source).chunks(["y"]))
