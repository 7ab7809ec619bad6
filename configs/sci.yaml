# SCI: CONE with no comparametric equation, trained as cone.yaml is.
name: sci
task: enhance

frontend:
  kind: cone
  equation: none
  stages: 2

data:
  size: [64, 64]
  shorter_side: 64
  crops: 100

train:
  epochs: 15
  batch_size: 1
  learning_rate: 3.0e-3
  weight_decay: 3.0e-4
  clip_norm: 5.0
