# The fast recipe at a fraction of its size, to compare many methods on a CPU.
#   python train.py --config gcart --config cpu
backbone:
  kind: fastnet
  widths: [32, 96, 192]

train:
  epochs: 4
  batch_size: 200
  optimiser: muon
  learning_rate: 0.1
  momentum: 0.6
  fix_kernel_norms: true
  head_rate: 134
  bias_rate: 10.6
  adam_rate: 1.0e-3  # the front-end's learning rate
  adam_betas: [0.9, 0.99]
  weight_decay: 0.026
  schedule: linear
  schedule_per: step
  label_smoothing: 0.2
