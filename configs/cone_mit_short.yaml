# CONE for MIT, with the paper's losses, in about a minute on a CPU. See docs/paper.md.
#   python train.py --config cone_mit_short --data.source MIT/train/input
name: cone_mit_short
task: enhance

frontend:
  kind: cone
  equation: sigmoid
  stages: 1
  initial_bias: [0.1, -1.0]
  initial_gain: 1.0
  equation_rate: 0.01

data:
  size: [64, 64]
  shorter_side: 400  # No MIT photo is downscaled.
  crops: 2000

train:
  epochs: 8
  batch_size: 1
  learning_rate: 5.0e-3
  schedule_per: step
  weight_decay: 3.0e-4
  clip_norm: 5.0
