import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hepclass.commands.inspect import work as stage
from hepclass.data.sources import find_sources
from hepclass.engine.executor import Executor
from hepclass.errors import InputError
from tests.data.tables import ROOT_MADE
from tests.support import invoke, invoke_json


def inspected(path, *, only=("*",), everything=False):
    return stage.inspect(find_sources([path]), Executor(1), only=only, everything=everything)


def test_trees_columns_types_and_ranges():
    summary = invoke_json("inspect", ROOT_MADE / "layouts.root")
    (table,) = summary["tables"]
    assert (table["tree"], table["entries"]) == ("analysis/events", 100)
    columns = table["columns"]
    assert (columns["event"]["type"], columns["event"]["maximum"]) == ("uint64_t", 2**63 + 99)
    assert [columns["vec"][key] for key in ("minimum", "maximum", "longest_list")] == [10, 992, 3]
    assert columns["process"]["values"] == {"zz": 50, "ttbar": 50}
    assert list(summary["other_objects"].values()) == [{"cutflow": "TH1D"}]


def test_text_options_and_the_printed_table(tmp_path):
    (tmp_path / "a.csv").write_text("1,5;a\n;a\ninf;b\n-2,5;a\n")
    done = invoke("inspect", tmp_path / "a.csv", "--decimal", ",", "--columns", "[red]x,y")
    assert "[red]x double -2.5 1.5 1 missing, 1 infinite" in " ".join(done.stdout.split())


def test_a_large_file_is_read_in_part_unless_all_is_asked_for(tmp_path):
    n, flags = 600_000, {f"flag{at}": np.zeros(600_000, np.int8) for at in range(99)}
    pq.write_table(pa.table({"n": np.arange(n), **flags}), tmp_path / "a.parquet", 50_000)
    for everything, read in ((False, 500_000), (True, n)):
        (table,) = inspected(tmp_path / "a.parquet", everything=everything).tables
        assert (table.entries, table.entries_read) == (n, read)
        assert table.columns["n"].maximum == read - 1


def test_only_some_columns():
    (table,) = inspected(ROOT_MADE / "layouts.root", only=["el.*"]).tables
    assert list(table.columns) == ["el.pt", "el.charge", "el.xy"]
    with pytest.raises(InputError, match=r"no column matches 'Vec\*'.*'vec'"):
        inspected(ROOT_MADE / "layouts.root", only=["Vec*"])


def test_every_tree_that_root_can_write_is_listed():
    tables = {table.tree: table for table in inspected(ROOT_MADE / "trees.root").tables}
    assert tables["weighted"].weight == 0.25
    assert "12 entries in a tree of 6" in tables["overfilled"].columns["y"].fault
    arrays = inspected(ROOT_MADE / "packed.root").tables[0].columns["arrays.a"]
    assert (arrays.type, arrays.longest_list) == ("float32[2]", 2)
