# The candidates for `long`, each within four core-hours, scored on held-out training images.
sweep:
  methods: [gcart_plus]
  grid:
    - {augment.cutout: [8, 4, 12]}
    - {augment.crop_padding: [4]}
    - {augment.crop_area: [0.7]}
    - {augment.night: [0.04]}
    - {augment.glare: [0.3]}
    - {train.learning_rate: [0.05, 0.2]}
    - {train.weight_decay: [0.02]}
    - {train.momentum: [0.85]}
    - {train.label_smoothing: [0.35]}
    - {backbone.widths: [[96, 256, 256]], train.epochs: [26]}
    - {backbone.widths: [[48, 192, 384]], train.epochs: [44]}
    - {train.batch_size: [250], train.learning_rate: [0.085], train.head_rate: [168], train.bias_rate: [13.2], train.weight_decay: [0.038]}

data:
  holdout: 5000

augment:
  cutout: 8
  night: 0.12
  glare: 0.14
