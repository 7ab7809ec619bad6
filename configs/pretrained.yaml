# timm's ImageNet ResNet-18, frozen, with a new head. Combine it with a method's config:
#   gcart train --config gcart_levels --config pretrained --data.source DIRECTORY
backbone:
  pretrained: timm/resnet18.a1_in1k
  learns: head

data:
  size: [224, 224]

augment:
  crop_padding: 0
  flip: true
  brightness: [1.0, 1.0]

train:
  epochs: 5
  batch_size: 32
  learning_rate: 1.0e-2
