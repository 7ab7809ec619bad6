# CONE's Table 2: no equation, and each equation with fixed and with learned parameters.
#   gcart sweep --config sweeps/cone_ablation --data.source DARK_PHOTOS --data.test_source PAIRS --out DIR
sweep:
  methods: [cone]
  seeds: [42, 43, 44]
  grid:
    - frontend.equation: [none]
    - frontend.equation: [beta_gamma, preferred, sigmoid]
      frontend.learn_equation: [false, true]
