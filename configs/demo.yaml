# A small ResNet on generated shapes, for an end-to-end run without a download.
# The front-end is GC-ART, unless a method's config is also passed.
data:
  source: demo

backbone:
  kind: resnet
  widths: [16, 32]
  blocks: [1, 1]
  stem_stride: 2

train:
  epochs: 6
  batch_size: 64
  learning_rate: 1.0e-2
