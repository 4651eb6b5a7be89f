# A simulated search for a rare decay at 5367 MeV. There is no simulation of the main background:
# the data's sidebands stand in for it. All events come from hepclass's seeded toy generator.
output: results/peak

data:
  dir: peak_data
  event_id: event                 # a tenth of the events have two candidates
  samples:
    signal: {role: signal, files: signal.parquet, yield: 120}   # without `yield`: a limit on it
    misidentified: {role: background, files: misidentified.parquet, yield: 60, train: false}
    data: {role: data, files: data.parquet}

features:
  - vertex_chi2
  - pointing
  - isolation
  - flight
  - corrected_mass                # follows the mass, so hepclass leaves it out
  - pt1                           # these three give the mass away, so one is left out
  - pt2
  - opening

models:
  auto: {type: auto, effort: fast}

peak:
  observable: mass
  range: [4900, 5900]             # the window around the peak is blind

significance:
  systematics:
    efficiency: {samples: signal, norm: 0.08}
    misidentification: {samples: misidentified, norm: 0.20}

plots:
  label: Toy simulation
  axes:
    mass: {title: "$m_{\\mu\\mu}$", unit: MeV}
