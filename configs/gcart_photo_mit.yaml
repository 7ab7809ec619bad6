# gcart_photo's network, trained on MIT's training pairs. See docs/paper.md.
#   python train.py --config gcart_photo_mit --data.source MIT/train
name: gcart_photo_mit
task: enhance

frontend:
  kind: gcart_photo
  denoise: 0.0
  smoothness: 0.2

camera:
  untouched: 0.0
  jitter: 0.8

data:
  size: [32, 32]
  shorter_side: 64
  least_view: 0.3
  shares: [1, 0, 0]
  crops: 12800

train:
  epochs: 4  # A longer schedule overfits the 500 pairs.
  batch_size: 64
  optimiser: adamw
  learning_rate: 4.0e-3
  adam_betas: [0.9, 0.99]
  weight_decay: 0.3
  schedule_per: step
  warmup_epochs: 0.5
  clip_norm: 2.0
