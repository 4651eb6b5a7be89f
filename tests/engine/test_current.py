"""A stored result is current only if it is, and a damaged one is redone alone."""

import errno
import fcntl
import os
import re
import shutil
from base64 import b64encode

import pytest

import hepclass
from hepclass.commands.significance import work as significance_stage
from hepclass.errors import HepclassError, InputError
from tests.engine.analyses import EVERYTHING, FOLDS, redone
from tests.servers import serving
from tests.support import (
    gaussian_columns,
    opened,
    results_in,
    swap_features,
    toy_analysis,
    write_parquet,
)


def auc(config, *overrides, model="a"):
    with opened(config, *overrides) as analysis:
        return analysis.summary("roc").models[model].auc


def numbers_in(config):
    """The results, without the files that say where the analysis lies."""
    found = results_in(config.parent / "out")
    return {name: found[name] for name in found if not re.search(r"summary.json|\.html", name)}


@pytest.mark.parametrize("space", ["\N{NO-BREAK SPACE}", "\r", "\N{THIN SPACE}"])
def test_an_alias_after_an_unusual_space_counts(config, space):
    feature = f'features={{x0: x0, x1: x1, y: "1 *{space.encode("unicode_escape").decode()}a"}}'
    redone(config, feature, "data.define.a=x2")
    # Even a change that leaves the simulated values alone must reach the model file.
    assert "model-a" in redone(config, feature, "data.define.a=min(x2, 100)")


@pytest.mark.parametrize("in_place", [False, True])
def test_other_files_with_the_same_names_sizes_and_times(config, in_place):
    other = config.parent if in_place else shutil.copytree(config.parent, config.parent / "other")
    before = auc(config)
    swap_features(other / "sig.parquet")
    with pytest.raises(InputError, match="outdated"):
        auc(config, f"data.dir={other}")
    assert redone(config, f"data.dir={other}") >= EVERYTHING - {"split"}
    assert auc(config, f"data.dir={other}") != before


def test_the_same_files_elsewhere_are_read_again_and_keep_the_models(config, tmp_path):
    before = numbers_in(config)
    other = shutil.copytree(config.parent, tmp_path / "other")
    assert redone(config, f"data.dir={other}") == {"split", "validate", "significance", "report"}
    assert numbers_in(config) == before


def test_an_input_replaced_while_it_is_read(config, monkeypatch):
    before, compute = results_in(config.parent / "out"), significance_stage.compute

    def replace_and_compute(analysis, staging):
        write_parquet(config.parent / "bkg.parquet", gaussian_columns(600, shift=0.3, seed=2))
        return compute(analysis, staging)

    monkeypatch.setattr(significance_stage, "compute", replace_and_compute)
    varied = "significance.systematics.x={samples: bkg, up: {weight: '1 + x0 / 10'}}"
    with opened(config, varied) as analysis, pytest.raises(HepclassError, match=r"bkg.+ changed"):
        analysis.summary("significance")
    assert results_in(config.parent / "out") == before


def test_damage_in_the_event_store_is_noticed(config):
    redone(config)
    store = config.parent / "out/split/events.parquet"
    whole = store.read_bytes()
    store.write_bytes(whole[:15_000] + bytes(64) + whole[15_064:])
    assert redone(config) == {"split"}
    assert store.read_bytes() == whole


@pytest.mark.parametrize(
    ("unit", "text"),
    [
        ("split", None),
        ("model-a", None),
        ("report", None),
        ("model-b", '{"format": 1, "finger'),
        ("roc", "{}"),
        ("train", "[]"),
        ("validate", '{"format": 1, "fingerprint": "a", "signatures": 3}'),
    ],
)
def test_a_damaged_or_deleted_record(config, unit, text):
    before, record = numbers_in(config), config.parent / f"out/.hepclass/{unit}.json"
    record.unlink() if text is None else record.write_text(text)
    assert redone(config) == {unit}
    assert numbers_in(config) == before


def test_without_records_a_changed_result_is_kept_aside(config):
    out = config.parent / "out"
    old_model = (out / "models/a.hepclass").read_bytes()
    shutil.rmtree(out / ".hepclass")
    assert redone(config, "data.selection=x1 > -1") == EVERYTHING
    assert (out / "models/a.hepclass.~1~").read_bytes() == old_model


def test_a_data_sample_is_added_without_training(config):
    before, sample = auc(config), "{role: data, files: obs.parquet, selection: x1 > 0}"
    assert auc(config, f"data.samples.more={sample}") == before
    assert hepclass.load(config.parent / "out/models/a.hepclass", sample="more").name == "a"


@pytest.mark.parametrize("change", ["seed=2", "data.selection=x1 > -1"])
def test_a_second_config_does_not_replace_a_model(config, change):
    second = shutil.copy(config, config.with_name("second.yaml"))
    assert not redone(second) & FOLDS  # It may share them.
    before = results_in(config.parent / "out")
    with pytest.raises(InputError, match=r"belongs to another config, .*toy.yaml"):
        redone(second, change)
    assert results_in(config.parent / "out") == before
    for model in (config.parent / "out/models").glob("*.hepclass"):
        model.unlink()  # As the message advises.
    assert redone(second, change) >= FOLDS


def test_a_renamed_config_keeps_its_models_and_their_protection(tmp_path):
    config = toy_analysis(tmp_path, n=300)
    redone(config)
    renamed = config.rename(config.with_name("renamed.yaml"))
    assert redone(renamed) == {"report"}
    with pytest.raises(InputError, match=r"renamed.yaml"):
        redone(shutil.copy(renamed, config.with_name("third.yaml")), "seed=2")


@pytest.mark.parametrize("form", ["query", "login"])
def test_a_secret_is_stored_nowhere_and_may_be_renewed(config, form):
    with serving(config.parent) as site:

        def with_secret(secret):
            login = f"Basic {b64encode(f'me:{secret}'.encode()).decode()}"
            site.refusal = lambda request: (
                None if secret in request.path or request.headers["Authorization"] == login else 403
            )
            url = f"{site.url}/bkg.parquet"
            url = (
                f"{url}?authz={secret}" if form == "query" else url.replace("//", f"//me:{secret}@")
            )
            varied = f"significance.systematics.x={{samples: bkg, up: {{files: '{url}'}}}}"
            return f"data.samples.bkg.files={url}", varied

        assert redone(config, *with_secret("FIRSTSECRET")) == EVERYTHING
        stored = [path for path in (config.parent / "out").rglob("*") if path.is_file()]
        assert not [path for path in stored if b"FIRSTSECRET" in path.read_bytes()]
        assert redone(config, *with_secret("SECONDSECRET")) == set()


def test_a_file_system_without_locks_is_refused(config, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr(fcntl, "flock", no_locks)
    with pytest.raises(InputError, match=r"out cannot be the output folder.*no locks"):
        redone(config, "seed=2")
