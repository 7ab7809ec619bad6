# gcart_photo trained on one camera's real pairs, without simulation. It corrects only such photos.
#   python train.py --config gcart_photo_lol --data.source DIRECTORY_OF_PAIRS
name: gcart_photo_lol
task: enhance

frontend:
  kind: gcart_photo
  smoothness: 0.2

camera:
  untouched: 0.0
  jitter: 0.0

data:
  size: [32, 32]
  shorter_side: 64
  least_view: 0.9
  shares: [1, 0, 0]
  crops: 12800

train:
  epochs: 24
  batch_size: 64
  optimiser: adamw
  learning_rate: 4.0e-3
  adam_betas: [0.9, 0.99]
  weight_decay: 0.1
  schedule_per: step
  warmup_epochs: 0.5
  clip_norm: 2.0

checkpoint:
  every_epochs: 5
