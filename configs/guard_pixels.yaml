# The first stage of guard, which needs no teacher: it learns to restore the pixels.
#   python train.py --config guard_pixels --data.source DIRECTORY_OF_GOOD_PHOTOS
name: guard_pixels
task: enhance

frontend:
  kind: guard

data:
  size: [32, 32]
  shorter_side: 224
  least_view: 0.7
  crops: 12800

train:
  epochs: 20
  batch_size: 64
  optimiser: adamw
  learning_rate: 3.0e-3
  adam_betas: [0.9, 0.99]
  weight_decay: 0.1
  schedule_per: step
  warmup_epochs: 0.5
  clip_norm: 2.0

checkpoint:
  every_epochs: 4
