# The sweep that the paper's section 7 proposes: one key varied at a time around its default.
# It compares settings, so it evaluates on held-out training images, and never on the test set.
sweep:
  methods: [baseline, gcart]
  seeds: [42, 43, 44]
  grid:
    - frontend.bins: [8, 16, 32, 64]
    - frontend.bandwidth: [0.001, 0.003, 0.01, 0.03]
    - frontend.hidden_width: [8, 32, 128]
    - frontend.penalty_weight: [0, 1, 10, 100]

data:
  holdout: 5000
