# A 2M-parameter network and a short schedule, for any method. See docs/training.md.
#   python train.py --config gcart_plus --config fast
backbone:
  kind: fastnet
  widths: [64, 192, 320]

train:
  epochs: 12
  batch_size: 250
  optimiser: muon
  learning_rate: 0.085
  momentum: 0.6
  fix_kernel_norms: true
  head_rate: 168
  bias_rate: 13.2
  adam_rate: 1.0e-3  # the front-end's learning rate
  adam_betas: [0.9, 0.99]
  weight_decay: 0.038
  schedule: linear
  schedule_per: step
  label_smoothing: 0.2
