# A simulated mass scan for a resonance X -> ll, from 400 to 1000 GeV. All events, the "data" too,
# come from `python -m benchmarks.families sample_data/scan`. The data have a signal at 700 GeV.
output: ../results/scan

data:
  dir: ../sample_data/scan
  weight: weight
  event_id: event
  selection: "pt2 > 60 && abs(eta1) < 2.4 && abs(eta2) < 2.4"
  luminosity: 10000                         # in 1/pb
  samples:
    X400:  {role: signal, files: X400.parquet, cross_section: 0.012, sum_of_weights: 2000, parameters: {mX: 400}}
    X450:  {role: signal, files: X450.parquet, cross_section: 0.0077, sum_of_weights: 2000, parameters: {mX: 450}}
    X500:  {role: signal, files: X500.parquet, cross_section: 0.0051, sum_of_weights: 2000, parameters: {mX: 500}}
    X550:  {role: signal, files: X550.parquet, cross_section: 0.0036, sum_of_weights: 2000, parameters: {mX: 550}}
    X600:  {role: signal, files: X600.parquet, cross_section: 0.0026, sum_of_weights: 2000, parameters: {mX: 600}}
    X650:  {role: signal, files: X650.parquet, cross_section: 0.0019, sum_of_weights: 2000, parameters: {mX: 650}}
    X700:  {role: signal, files: X700.parquet, cross_section: 0.0014, sum_of_weights: 2000, parameters: {mX: 700}}
    X750:  {role: signal, files: X750.parquet, cross_section: 0.0011, sum_of_weights: 2000, parameters: {mX: 750}}
    X800:  {role: signal, files: X800.parquet, cross_section: 0.00086, sum_of_weights: 2000, parameters: {mX: 800}}
    X850:  {role: signal, files: X850.parquet, cross_section: 0.00068, sum_of_weights: 2000, parameters: {mX: 850}, train: false}
    X900:  {role: signal, files: X900.parquet, cross_section: 0.00055, sum_of_weights: 2000, parameters: {mX: 900}}
    X950:  {role: signal, files: X950.parquet, cross_section: 0.00045, sum_of_weights: 2000, parameters: {mX: 950}}
    X1000: {role: signal, files: X1000.parquet, cross_section: 0.00037, sum_of_weights: 2000, parameters: {mX: 1000}}
    background: {role: background, files: background.parquet, scale: 2.2994}
    data: {role: data, files: pseudo_data.parquet}

features: [mll, pt1, pt2, eta1, eta2, ptll, met, njet]

models:
  auto: {type: auto, effort: fast}

significance:
  systematics:
    background_xsec: {samples: [background], norm: 0.10}
    luminosity:      {norm: 0.02}

plots:
  label: Toy simulation
  energy: 13.6
  axes:
    mX:  {title: "$m_X$", unit: GeV}
    mll: {title: "$m_{\\ell\\ell}$", unit: GeV}
