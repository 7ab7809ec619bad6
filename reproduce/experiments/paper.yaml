# Tables 1 and 2 of the paper, and GC-ART+, with the paper's recipe. The order is the priority.
sweep:
  methods:
    - gcart
    - baseline
    - gcart_plus
    - he
    - gamma_2.2
    - mini_zero_dce_pp
    - mini_zero_dce
    - clahe
    - gamma_1.5
    - gamma_3.0
  seeds: [42, 43, 44]
  suites: [paper, camera]

# The default policy would keep 50 GB of checkpoints for these 30 runs.
checkpoint:
  keep_latest: 1
  keep_every_epochs: 100
