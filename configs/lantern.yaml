# Lantern, an enhancer that trains without reference photos. See docs/enhancer-methods.md.
#   python train.py --config configs/lantern.yaml --data.source DIRECTORY_OF_DARK_PHOTOS
name: lantern
task: enhance

frontend:
  kind: lantern

data:
  size: [64, 64]
  shorter_side: 128  # Downscaling averages out a photo's own noise.
  crops: 800

train:
  epochs: 12
  batch_size: 8
  learning_rate: 1.0e-2
  clip_norm: 1.0
