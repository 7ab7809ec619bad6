# The recipe of `gcart adapt --model MODEL --data.source DAY_PHOTOS --out RUN`.
task: adapt
name: adapt

frontend:
  kind: baseline  # a run keeps its own

train:
  epochs: 10  # of adapt.crops_per_epoch crops
  batch_size: 16
  learning_rate: 4.0e-3  # times each array's root mean square
  adam_betas: [0.9, 0.99]
  schedule: linear
  schedule_per: step
  warmup_epochs: 0.125
