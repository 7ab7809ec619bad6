# GC-ART+: per-channel standardization, a learned curve and relighting. See docs/paper.md.
# The backbone, the optimizer and the schedule are the paper's.
name: gcart_plus

frontend:
  kind: gcart_plus
  floor: 0.002
  bins: 16
  hidden_width: 32

augment:
  crop_padding: 2
  crop_border: reflect  # A black border would bias the image's statistics.
  flip: true
  alternate_flips: true
  brightness: [1.0, 1.0]  # The front-end is invariant to gain, so this augmentation is off.
  night: 0.2
  night_dimming: 2.0
  night_noise: 0.017
  glare: 0.06
  consistency: 3.0
