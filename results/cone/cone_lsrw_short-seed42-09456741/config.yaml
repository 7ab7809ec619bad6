task: enhance
name: cone_lsrw_short
seed: 42
data:
  source: lsrw/train
  train_limit: null
  size:
  - 64
  - 64
  shorter_side: 720
  crops: 2000
  least_view: null
  shares:
  - 1.0
  - 1.0
  - 1.0
  holdout: 0
  test_source: lsrw/test
frontend:
  kind: cone
  equation: beta_gamma
  learn_equation: true
  blocks: 1
  stages: 1
  fidelity_weight: 1.5
  smoothness_width: 10.0
  colour_weight: 0.5
  exposure: 0.6
  equation_rate: 0.05
  equation_decay_epochs: 100
  initial_bias:
  - 0.5
  - -1.0
  initial_gain: 0.0
transfer:
  frontend: null
train:
  epochs: 4
  batch_size: 1
  optimiser: adam
  learning_rate: 0.005
  adam_betas:
  - 0.9
  - 0.999
  adam_epsilon: 1.0e-08
  momentum: 0.9
  nesterov: false
  adam_rate: 0.001
  head_rate: null
  bias_rate: null
  fix_kernel_norms: false
  schedule: cosine
  schedule_per: step
  warmup_epochs: 0.0
  weight_decay: 0.0003
  clip_norm: 5.0
  objective: null
checkpoint:
  every_epochs: 1
  every_minutes: 5.0
  keep_latest: 3
  keep_every_epochs: 10
camera:
  untouched: 0.24
  night: 0.15
  backlight: 0.14
  overexposure: 0.2
  jitter: 0.5
teacher:
  model: null
  size: null
  mean: null
  std: null
