task: classify
name: gcart
seed: 42
data:
  source: cifar10
  train_limit: null
  size: null
  test_limit: null
  holdout: 0
  crop: null
  bits: null
  memory_gib: 4.0
frontend:
  kind: gcart
  bins: 16
  bandwidth: 0.01
  hidden_width: 32
  initial_bias:
  - 0.0
  - -5.0
  - -5.0
  penalty_weight: 10.0
  penalty_points: 32
  histogram: soft
  curve: rational
transfer:
  frontend: null
  freeze_frontend: false
train:
  epochs: 12
  batch_size: 250
  optimiser: muon
  learning_rate: 0.085
  adam_betas:
  - 0.9
  - 0.99
  adam_epsilon: 1.0e-08
  momentum: 0.6
  nesterov: false
  adam_rate: 0.001
  head_rate: 168.0
  bias_rate: 13.2
  fix_kernel_norms: true
  schedule: linear
  schedule_per: step
  warmup_epochs: 0.0
  weight_decay: 0.038
  clip_norm: null
  label_smoothing: 0.2
checkpoint:
  every_epochs: 1
  every_minutes: 5.0
  keep_latest: 3
  keep_every_epochs: 10
backbone:
  kind: fastnet
  precision: auto
  pretrained: null
  learns: all
  widths:
  - 64
  - 192
  - 320
augment:
  crop_padding: 4
  crop_border: black
  crop_area: 1.0
  flip: true
  alternate_flips: false
  brightness:
  - 0.5
  - 1.0
  night: 0.0
  night_dimming: 1.5
  night_noise: 0.0064
  glare: 0.0
  consistency: 0.0
