# Zero-DCE with its authors' optimizer, on crops and for a few minutes on a CPU.
#   python train.py --config configs/zero_dce.yaml --data.source DIRECTORY_OF_DARK_PHOTOS
name: zero_dce
task: enhance

frontend:
  kind: zero_dce

data:
  size: [96, 96]
  shorter_side: 256
  crops: 400

train:
  epochs: 10
  batch_size: 4
  learning_rate: 1.0e-4
  schedule: constant
  weight_decay: 1.0e-4
  clip_norm: 0.1
