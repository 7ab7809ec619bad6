# CONE for LSRW, with the paper's losses, in about a minute on a CPU. See docs/paper.md.
#   python train.py --config cone_lsrw_short --data.source LSRW/train/input
name: cone_lsrw_short
task: enhance

frontend:
  kind: cone
  equation: beta_gamma
  stages: 1
  initial_bias: [0.5, -1.0]
  equation_rate: 0.05

data:
  size: [64, 64]
  shorter_side: 720  # No LSRW photo is downscaled.
  crops: 2000

train:
  epochs: 4
  batch_size: 1
  learning_rate: 5.0e-3
  schedule_per: step
  weight_decay: 3.0e-4
  clip_norm: 5.0
