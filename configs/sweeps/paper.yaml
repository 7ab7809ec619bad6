# The paper's Tables 1 and 2: nine methods, three seeds.
sweep:
  methods:
    [baseline, gcart, he, mini_zero_dce, mini_zero_dce_pp, clahe, gamma_1.5, gamma_2.2, gamma_3.0]
  seeds: [42, 43, 44]
