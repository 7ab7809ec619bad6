# GC-ART, exactly as in the paper. Its three seeds are 42, 43 and 44.
name: gcart
seed: 42

frontend:
  kind: gcart
  histogram: soft
  curve: rational
  bins: 16  # K
  bandwidth: 0.01  # gamma
  hidden_width: 32
  initial_bias: [0.0, -5.0, -5.0]  # within 1% of the identity
  penalty_weight: 10.0  # lambda
  penalty_points: 32  # M

data:
  source: cifar10

backbone:  # ResNet-18 with a 3x3 stem and no pooling
  widths: [64, 128, 256, 512]
  blocks: [2, 2, 2, 2]
  stem_stride: 1
  precision: auto  # bfloat16 on a GPU

augment:
  crop_padding: 4
  flip: true
  brightness: [0.5, 1.0]

train:
  epochs: 100
  batch_size: 1024
  learning_rate: 1.0e-3
  adam_betas: [0.9, 0.999]
  adam_epsilon: 1.0e-8
