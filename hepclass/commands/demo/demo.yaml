# A simulated search for a 150 GeV resonance X -> mu mu. All events, the "data" too, come from
# hepclass's seeded toy generator.
output: results/demo
seed: 1

data:
  dir: sample_data
  tree: Events
  selection: ["mu1_pt > 30", "nJet >= 1"]   # a list is a cut flow
  weight: "genWeight * puWeight"            # Drell-Yan has negative weights
  event_id: [run, event]                    # fixes each event's fold
  missing: [-999]
  samples:
    resonance: {role: signal, files: [resonance.root], scale: 0.01}
    drell_yan: {role: background, files: ["drell_yan_*.root"], scale: 0.2381}
    top:       {role: background, files: [top.parquet], scale: 0.1375}
    data:      {role: data, files: [pseudo_data.root]}

features:
  - "mu?_pt"
  - ptll
  - met
  - d0_sig
  - nJet
  - deta_ll: "abs(mu1_eta - mu2_eta)"
  - dphi_ll: "abs(delta_phi(mu1_phi, mu2_phi))"
  - jet1_pt: "Jet_pt[0]"
  - jet2_pt: "Jet_pt[1]"                    # missing where there is one jet
  - deta_jj: "abs(Jet_eta[0] - Jet_eta[1])"
  - btag: "Max$(Jet_btag)"
spectators: [mll]

split: {folds: 5}

models:
  auto:   {type: auto, effort: fast}        # trees and a network, with no settings to tune
  bdt:    {type: xgboost, n_estimators: 60, max_depth: 4, learning_rate: 0.3}
  fisher: {type: fisher}

significance:
  categories:
    search:      {selection: "Max$(Jet_btag) < 0.8"}
    top_control: {selection: "Max$(Jet_btag) >= 0.8", control: true}
  systematics:
    drell_yan_xsec: {samples: [drell_yan], norm: 0.05}
    top_xsec:       {samples: [top], norm: 0.10}
    pileup: {up: {weight: "puUp / puWeight"}, down: {weight: "puDown / puWeight"}}
    jes:    {up: {columns: {Jet_pt: Jet_pt_up}}, down: {columns: {Jet_pt: Jet_pt_down}}}

plots:
  label: Toy simulation
  axes:
    mll:     {title: "$m_{\\mu\\mu}$", unit: GeV}
    ptll:    {title: "$p_T^{\\mu\\mu}$", unit: GeV}
    mu1_pt:  {title: "Leading muon $p_T$", unit: GeV}
    mu2_pt:  {title: "Second muon $p_T$", unit: GeV}
    jet1_pt: {title: "Leading jet $p_T$", unit: GeV}
    jet2_pt: {title: "Second jet $p_T$", unit: GeV}
    met:     {title: "$p_T^{miss}$", unit: GeV}
    deta_ll: "$|\\Delta\\eta_{\\mu\\mu}|$"
    dphi_ll: "$|\\Delta\\phi_{\\mu\\mu}|$"
    deta_jj: "$|\\Delta\\eta_{jj}|$"
    btag:    Highest b-tag score
