# A wider FastNet and a longer schedule than fast's, for any method. See docs/training.md.
#   python train.py --config gcart_plus --config long
backbone:
  kind: fastnet
  widths: [64, 256, 384]

train:
  epochs: 30
  batch_size: 500
  optimiser: muon
  learning_rate: 0.1
  momentum: 0.6
  fix_kernel_norms: true
  head_rate: 336
  bias_rate: 26.4
  adam_rate: 1.0e-3  # the front-end's learning rate
  adam_betas: [0.9, 0.99]
  weight_decay: 0.076
  schedule: linear
  schedule_per: step
  label_smoothing: 0.2
