# Ablation of GC-ART+'s components. Every run has the same relighting.
sweep:
  methods: [baseline, he, gcart_plus, standardise, auto_levels]
  seeds: [42]
  suites: [camera]
  grid:
    frontend.hidden_width: [32, 0]  # 0 leaves only the fixed normalization.

# Stronger than in gcart_plus.yaml, so that the curve has more to correct.
augment:
  crop_padding: 2
  crop_border: reflect
  alternate_flips: false
  brightness: [1.0, 1.0]
  night: 0.44
  night_dimming: 1.5
  night_noise: 0.0064
  glare: 0.125
  consistency: 3.0
