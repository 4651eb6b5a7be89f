# A search for X -> mu mu with forward jets, laid out like a CMS analysis of NanoAOD. All is simulated,
# the "data" and the corrections too. To make the files and run it:
#   python configs/nanoaod_files.py && hepclass run configs/nanoaod.yaml
output: ../results/nanoaod

data:
  dir: ../results/nanoaod_files
  tree: Events
  friends: Btag
  event_id: [run, luminosityBlock, event]
  lumi_mask: golden.json
  sum_of_weights: {tree: Runs, branch: genEventSumw}
  corrections:
    pileup: "corrections.json:pileup"
    muon_id: "corrections.json:muon_id"
    fake_factor: "corrections.json:fake_factor"
  define:
    isolated: "Muon_pfRelIso04_all[1] < 0.15"
    jets: "Jet_pt > 30"
    b_jets: "Sum$(jets && Jet_btagDeepFlavB > 0.8)"
    opposite: "Sum$(Muon_charge) == 0"
    pu: "pileup(Pileup_nTrueInt, 'nominal')"
  selection: [HLT_IsoMu24, "Muon_pt[0] > 30", "Sum$(jets) >= 1", isolated]
  weight: "genWeight * pu * Prod$(muon_id(Muon_pt)) * btagWeight"
  samples:
    X_2017:   {role: signal, group: X, files: X_2017.root, cross_section: 0.0007, luminosity: 41500}
    X_2018:   {role: signal, group: X, files: X_2018.root, cross_section: 0.0007, luminosity: 59800}
    DY_2017:  {role: background, group: DY, files: "DY_2017_*.root", cross_section: 0.06, luminosity: 41500}
    DY_2018:  {role: background, group: DY, files: "DY_2018_*.root", cross_section: 0.06, luminosity: 59800}
    top_2017: {role: background, group: top, files: top_2017.root, cross_section: 0.02, luminosity: 41500}
    top_2018: {role: background, group: top, files: top_2018.root, cross_section: 0.02, luminosity: 59800}
    data:     {role: data, files: "Run201?.root", friends: []}
    fakes:    {role: background, files: "Run201?.root", friends: [], from_data: true,
               invert: isolated, weight: "fake_factor(Muon_pt[1], 'nominal')", subtract: [DY, top]}

features:
  - "Muon_pt[:2]"
  - MET_pt
  - m_mumu: "invariant_mass(Muon_pt, Muon_eta, Muon_phi, 0.10566)"
  - jet_pt: "Jet_pt[jets][:2]"
  - deta_jj: "abs(Jet_eta[jets][0] - Jet_eta[jets][1])"

models:
  bdt: {type: xgboost, max_depth: 4}

significance:
  categories:
    two_jets:  {selection: "opposite && b_jets == 0 && Sum$(jets) >= 2"}
    one_jet:   {selection: "opposite && b_jets == 0 && Sum$(jets) == 1"}
    top:       {selection: "opposite && b_jets > 0", control: true}
    same_sign: {selection: "!opposite", validation: true, observable: score}
  checked_transfers: [fakes]                # same_sign shows that they describe the data
  systematics:
    lumi:      {norm: {"*_2017": 0.009, "*_2018": 0.02}, group: experiment}
    lumi_2017: {norm: {"*_2017": 0.02}, group: experiment}
    lumi_2018: {norm: {"*_2018": 0.015}, group: experiment}
    pileup:
      up:   {weight: "pileup(Pileup_nTrueInt, 'up') / pu"}
      down: {weight: "pileup(Pileup_nTrueInt, 'down') / pu"}
      group: experiment
    jes:      {suffix: {up: _jesUp, down: _jesDown}, group: experiment}
    jer:      {up: {tree: Events_jerUp, friends: Btag_jerUp}, group: experiment}
    muon_pt:  {up: {columns: {Muon_pt: "Muon_pt * 1.003"}}, group: experiment}
    scale:    {weights: "LHEScaleWeight[0,1,3,5,7,8]", combine: envelope, split: process, group: theory}
    pdf:      {weights: "LHEPdfWeight[1:]", combine: hessian, group: theory}
    isr:      {up: {weight: "PSWeight[0]"}, down: {weight: "PSWeight[2]"}, shape_only: true, group: theory}
    DY_jets:  {samples: DY, norm: 0.1, categories: two_jets, group: theory}
    top_norm: {samples: top, norm: free}
    fake_rate:  {samples: fakes, norm: 0.2, group: fakes}
    fake_slope:
      samples: fakes
      up: {weight: "fake_factor(Muon_pt[1], 'up') / fake_factor(Muon_pt[1], 'nominal')"}
      group: fakes

plots: {label: Toy simulation, luminosity: 101.3, energy: 13}
