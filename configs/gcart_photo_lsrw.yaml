# gcart_photo's network, trained on LSRW's training pairs. See docs/paper.md.
#   python train.py --config gcart_photo_lsrw --data.source LSRW/train
name: gcart_photo_lsrw
task: enhance

frontend:
  kind: gcart_photo
  denoise: 1.0
  smoothness: 0.2

camera:
  untouched: 0.0
  jitter: 0.15

data:
  size: [32, 32]
  shorter_side: 64
  least_view: 0.7
  shares: [1, 0, 0]
  crops: 12800

train:
  epochs: 8
  batch_size: 64
  optimiser: adamw
  learning_rate: 4.0e-3
  adam_betas: [0.9, 0.99]
  weight_decay: 0.1
  schedule_per: step
  warmup_epochs: 0.5
  clip_norm: 2.0
