# The default photo enhancer. docs/enhancer-methods.md describes it and its training data.
#   python train.py --config gcart_photo --data.source DIRECTORY_OF_PAIRS_PHOTOS_AND_PANORAMAS
name: gcart_photo
task: enhance

frontend:
  kind: gcart_photo
  limits: true
  consistency: 0.2

camera:
  night: 0.08
  backlight: 0.2

data:
  size: [32, 32]
  shorter_side: 64
  least_view: 0.5
  shares: [0.32, 0.36, 0.32]
  crops: 12800

train:
  epochs: 30
  batch_size: 64
  optimiser: adamw
  learning_rate: 4.0e-3
  adam_betas: [0.9, 0.99]
  weight_decay: 0.1
  schedule_per: step
  warmup_epochs: 0.5
  clip_norm: 2.0

checkpoint:
  every_epochs: 6
