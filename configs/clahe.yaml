# OpenCV's CLAHE on each channel.
# Every other key has the paper's value, as in gcart.yaml.
name: clahe

frontend:
  kind: clahe
  clip_limit: 2
  tiles: [8, 8]
