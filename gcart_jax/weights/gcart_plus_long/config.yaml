task: classify
name: gcart_plus_long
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
  kind: gcart_plus
  floor: 0.002
  bins: 16
  hidden_width: 32
transfer:
  frontend: null
  run: null
  freeze_frontend: false
train:
  epochs: 30
  batch_size: 500
  optimiser: muon
  learning_rate: 0.1
  adam_betas:
  - 0.9
  - 0.99
  adam_epsilon: 1.0e-08
  momentum: 0.6
  nesterov: false
  adam_rate: 0.001
  head_rate: 336.0
  bias_rate: 26.4
  fix_kernel_norms: true
  schedule: linear
  schedule_per: step
  warmup_epochs: 0.0
  weight_decay: 0.076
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
  - 256
  - 384
augment:
  crop_padding: 2
  crop_border: reflect
  crop_area: 1.0
  flip: true
  alternate_flips: true
  brightness:
  - 1.0
  - 1.0
  cutout: 8
  night: 0.12
  night_dimming: 2.0
  night_noise: 0.017
  glare: 0.14
  consistency: 3.0
