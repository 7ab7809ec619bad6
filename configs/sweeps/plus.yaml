# GC-ART+ against the best of the paper's methods, each with its own augmentation.
sweep:
  methods: [baseline, gcart, he, gamma_2.2, gcart_plus]
  seeds: [42, 43, 44]
  suites: [camera]
