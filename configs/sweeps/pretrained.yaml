# A frozen backbone with and without a front-end. docs/training.md has the results.
#   gcart sweep --config sweeps/pretrained --config pretrained --data.source DIRECTORY --out DIR
sweep:
  methods: [baseline, gcart_levels]
  seeds: [42, 43, 44]
  suites: [camera]
