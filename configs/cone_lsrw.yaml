# CONE's recipe for LSRW, as in the paper: whole photos, one per step. Intended for a GPU.
name: cone_lsrw
task: enhance

frontend:
  kind: cone
  equation: beta_gamma
  stages: 3
  initial_bias: [0.0, 0.0]
  equation_rate: 0.1  # 1e-5
  equation_decay_epochs: 100

data:  # With no size, photos are not cropped.
  shorter_side: 720  # No LSRW photo is downscaled.

train:
  epochs: 200
  batch_size: 1
  learning_rate: 1.0e-4
  schedule: constant
  weight_decay: 3.0e-4
  clip_norm: 5.0
