# Fits the built-in guard to a frozen model, on unlabeled photos. See docs/your-model.md.
#   python train.py --config guard --teacher.model YOUR_MODEL --data.source DIRECTORY_OF_GOOD_PHOTOS
name: guard
task: enhance

frontend:
  kind: guard

transfer:
  frontend: guard

teacher:
  model: timm/resnet18.a1_in1k

data:
  size: [224, 224]
  shorter_side: 256
  crops: 800

train:
  epochs: 4
  batch_size: 16
  optimiser: adamw
  learning_rate: 5.0e-4
  adam_betas: [0.9, 0.99]
  weight_decay: 0.1
  schedule_per: step
  warmup_epochs: 0.25
  clip_norm: 2.0
