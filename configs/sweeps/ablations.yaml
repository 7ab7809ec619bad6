# GC-ART with one component replaced at a time, and differentiable HE.
# With the same --out as paper.yaml, the runs of baseline, gcart and he are shared.
sweep:
  methods:
    - baseline
    - gcart
    - gcart_no_penalty
    - gcart_hard_histogram
    - gcart_polynomial
    - gcart_lut
    - he
    - soft_he
  seeds: [42, 43, 44]
