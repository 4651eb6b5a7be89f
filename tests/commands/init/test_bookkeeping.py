"""Times, counters, indices and truth are no features by accident, in `init` or in a glob."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from hepclass.data.bookkeeping import bookkeeping, by_name, by_values
from hepclass.errors import InputError
from tests.commands.init.configs import initialised
from tests.data.tables import reader
from tests.support import gaussian_columns, split, toy_analysis, write_parquet

N = 400


def measured(random, names):
    return {name: random.normal(size=N) for name in names.split()}


def lists(columns):
    return {name: [[x, 2 * x] for x in values.tolist()] for name, values in columns.items()}


def nanoaod(random, event):
    ids = {"run": np.ones(N, int), "luminosityBlock": event // 100, "event": event}
    columns = measured(random, "MET_pt GenMET_pt Pileup_nTrueInt genWeight LHE_HT")
    jets = measured(random, "Jet_pt Jet_hadronFlavour GenJet_pt")
    jets["Muon_jetIdx"] = random.integers(3, size=N)
    return ids | columns | lists(jets) | {"genWeight": random.uniform(1, 2, N)}


def physlite(random, event):
    info = {"runNumber": np.full(N, 410000), "eventNumber": event, "timeStamp": 2 * event}
    info |= measured(random, "GenFiltMET") | lists({"mcEventWeights": random.uniform(1, 2, N)})
    jets = lists(measured(random, "AnalysisJetsAuxDyn:pt TruthElectronsAuxDyn:pt"))
    return {f"EventInfoAuxDyn:{name}": values for name, values in info.items()} | jets


def lhcb(random, event):
    counters = dict.fromkeys(["nCandidate", "totCandidates", "BCID"], random.integers(3, size=N))
    columns = measured(
        random, "B_TAU K_MC15TuneV1_ProbNNk B_TRUEP_E B_BKGCAT K_MC_MOTHER_ID GpsTime"
    )
    return {"runNumber": event // 200, "eventNumber": event} | counters | columns


def basf2(random, event):
    ids = {"__experiment__": np.full(N, 1003), "__run__": event // 200, "__event__": event}
    columns = measured(random, "Mbc B_isSignal B_mcP __candidate__ __ncandidates__")
    return ids | columns | {"__weight__": np.ones(N)}


def alice(random, event):
    columns = measured(random, "fPt fFlagMcMatchRec fOriginMcRec fTimestamp")
    ids = {"fIndexCollisions": event // 2, "fIndexBCs": event // 3, "fRunNumber": np.full(N, 5)}
    return ids | columns | {"fWeight": random.uniform(1, 2, N)}


def edm4hep(random, event):
    header = {"EventHeader.eventNumber": event, "EventHeader.weight": random.uniform(1, 2, N)}
    particles = measured(random, "Muons.energy MCParticles.mass")
    particles |= {"Muon#0.index": event % 2, "Muons.tracks_begin": random.integers(9, size=N)}
    columns = lists(header | particles)
    columns["Muons.energy"] = [x[: at % 3] for at, x in enumerate(columns["Muons.energy"])]
    return columns


@pytest.mark.parametrize(
    ("layout", "features", "event_id", "weight"),
    [
        (nanoaod, ["MET_pt", "Jet_pt[0]"], ["run", "luminosityBlock", "event"], "genWeight"),
        (
            physlite,
            ["AnalysisJetsAuxDyn:pt[0]"],
            ["EventInfoAuxDyn:runNumber", "EventInfoAuxDyn:eventNumber"],
            "`EventInfoAuxDyn:mcEventWeights`[0]",
        ),
        (lhcb, ["B_TAU", "K_MC15TuneV1_ProbNNk"], ["runNumber", "eventNumber"], None),
        (basf2, ["Mbc"], ["__run__", "__experiment__", "__event__"], "__weight__"),
        (alice, ["fPt"], ["fRunNumber", "fIndexCollisions"], "fWeight"),
        (
            edm4hep,
            ["Muons.energy[0]", "nMuons"],
            ["EventHeader.eventNumber[0]"],
            "EventHeader.weight[0]",
        ),
    ],
)
def test_init_knows_the_layout(tmp_path, layout, features, event_id, weight):
    for seed, name in enumerate("sb"):
        random = np.random.default_rng(seed)
        write_parquet(tmp_path / f"{name}.parquet", layout(random, random.permutation(N)))
    files = {"signal": [tmp_path / "s.parquet"], "background": [tmp_path / "b.parquet"]}
    summary, result = initialised(tmp_path, **{k: [str(v[0])] for k, v in files.items()})
    assert (list(result.features), summary.event_id, summary.weight) == (features, event_id, weight)


def test_an_index_that_starts_anew_in_each_table_is_no_id(tmp_path):
    for seed, name in enumerate(("s", "b1", "b2")):
        write_parquet(
            tmp_path / f"{name}.parquet", alice(np.random.default_rng(seed), np.arange(N))
        )
    summary, _ = initialised(
        tmp_path, signal=[str(tmp_path / "s.parquet")], background=[str(tmp_path / "b?.parquet")]
    )
    assert summary.event_id == []


@pytest.mark.slow
def test_init_on_real_nanoaod(shared, tmp_path):
    folder = shared / "data/formats"
    files = {"signal": "nanoAOD_2015_CMS_Open_Data_ttbar.root", "background": "nano_dy.root"}
    summary, result = initialised(tmp_path, **{k: [str(folder / v)] for k, v in files.items()})
    assert (summary.weight, summary.event_id) == ("genWeight", ["run", "luminosityBlock", "event"])
    assert {"MET_pt", "nJet", "Jet_pt[0]", "Muon_eta[0]"} <= result.features.keys()
    assert not [name for name in result.features if "gen" in name.lower() or "Idx" in name]


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        (np.arange(N, dtype=np.float32), "an id"),
        (RANDOM.permutation(N) + 10**6, "an id"),
        (RANDOM.integers(2**40, size=N), "an id"),
        (np.repeat([356001, 356007], N // 2), "an id"),
        (np.concatenate([np.arange(n) for n in RANDOM.integers(1, 5, N)]), "an id"),
        (1_650_000_000 + RANDOM.integers(10**4, size=N), "a time"),
        (np.cumsum(RANDOM.exponential(size=N)), "a time"),
        (RANDOM.poisson(3, N), None),
        (RANDOM.random(N) < 0.01, None),
        (RANDOM.exponential(10**6, N).astype(int), None),
        (np.sort(RANDOM.exponential(size=N)), None),
        (np.sort(RANDOM.integers(4, size=N)), None),
        (RANDOM.normal(size=N).astype(np.float32) * np.float32(1e10), None),
        (RANDOM.uniform(100, 150, N).round(1) * 1e10, None),
        (RANDOM.uniform(1.7e9, 1.7002e9, N), "a time"),
        (RANDOM.normal(1.865e9, 8e6, N), None),
    ],
)
def test_values_betray_a_column_with_any_name(values, verdict):
    assert by_values("a", values) == verdict


def test_measurements_are_not_mistaken_by_name():
    names = (
        "W isSF nJet lifetime decay_time B_MCORR mct Jet_jetId weightedMass genus isSignalRegion"
        " general mcorr MCorr mct2 mcoll m_cand mmc emc genfit_chi2 vtx_sec_mass vtxSecMass"
        " max_sector_e x_sec_vtx flow_gt analysis_data n_pulses nPuppiJets lep_pdgId"
    )
    assert not any(map(by_name, names.split()))
    assert by_values("refractive_index", RANDOM.uniform(1, 2, N)) is None
    assert by_values("ls", RANDOM.normal(size=N)) is None


def test_bookkeeping_is_known_by_name():
    simulated = (
        "genmet GENMET genpt ngenjets lheht mcpt MCE MCleptonicBottom_px ptgen parton_pt pthat nPU"
        " isData isCloneTrack isMisidentified isWrongCharge fIsPhysicalPrimary fPDGcode"
    )
    assert set(map(by_name, simulated.split())) == {"known only in simulation"}
    assert set(map(by_name, ["xsec", "XSection", "x_sec", "totalxsec", "sum_w2"])) == {"a weight"}
    assert by_values("t_start", RANDOM.uniform(1.6e9, 1.7e9, N)) == "a time"
    assert by_values("ls", RANDOM.integers(9, size=N)) == "an id"


@pytest.fixture
def config(tmp_path):
    config = toy_analysis(tmp_path)
    for seed, name in enumerate(("sig", "bkg", "obs"), 1):
        frame = pd.DataFrame(gaussian_columns(N, shift=0, seed=seed))
        frame = frame.assign(a=np.arange(N), GenMET=frame.x0, puWeight=frame.w, GpsTime=frame.x1)
        frame["x2"] = np.arange(N) if name == "obs" else frame.x2  # Collision data have no say.
        frame.index = pd.Index(RANDOM.integers(50, size=N), name="b")
        frame.to_parquet(tmp_path / f"{name}.parquet")
    return config


def test_a_glob_leaves_bookkeeping_out_unless_it_is_asked_for(config):
    summary = split(config, "features=['*']")
    assert list(summary.features) == ["x0", "x1", "x2"]
    assert {
        name: summary.left_out[name] for name in ("a", "b", "GenMET", "GpsTime", "puWeight")
    } == {
        "a": "it is an id",
        "b": "it is an index",
        "GenMET": "it is known only in simulation",
        "GpsTime": "it is a time",
        "puWeight": "it is a weight",
    }
    summary = split(config, "features=['Gen*', a]", "spectators=['Gps*']")
    assert (list(summary.features), summary.left_out) == (["GenMET", "a"], {})
    with pytest.raises(InputError, match="'GpsTime' is left out because it is a time"):
        split(config, "features=['Gps*']")


def test_a_branchs_title_counts(shared):
    table = reader(shared / "data/formats/nano_dy.root")
    # Under other names, only their titles tell what they are.
    columns = {"a": "Jet_genJetIdx", "b": "Muon_genPartFlav", "c": "Muon_pdgId"}
    renamed = SimpleNamespace(
        column=lambda name: table.column(columns[name])._replace(kind="list"), links=table.links
    )
    assert bookkeeping(columns, [renamed]) == {"a": "an index", "b": "known only in simulation"}
