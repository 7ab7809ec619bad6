# The recipe of the built-in CONE, which trains in about a minute on a CPU.
# See docs/enhancer-methods.md.
#   python train.py --config configs/cone.yaml --data.source DARK_PHOTOS
# cone_mit.yaml and cone_lsrw.yaml are the paper's own recipes.
name: cone
task: enhance

frontend:
  kind: cone
  equation: beta_gamma
  learn_equation: true
  stages: 1
  initial_bias: [0.5, -1.0]
  fidelity_weight: 0.5
  equation_rate: 0.05

data:
  size: [96, 96]
  crops: 2000

train:
  epochs: 4
  batch_size: 1
  learning_rate: 5.0e-3
  schedule_per: step
  weight_decay: 3.0e-4
  clip_norm: 5.0
