# A 0.3M-parameter ResNet and a short schedule, with the paper's optimizer.
#   python train.py --config gcart --config small_resnet
backbone:
  widths: [32, 64, 128]
  blocks: [1, 1, 1]
  stem_stride: 2

train:
  epochs: 6
  batch_size: 64
  learning_rate: 6.0e-3
