# Stretches each channel's range to [0, 1].
# Every other key has the paper's value, as in gcart.yaml.
name: auto_levels

frontend:
  kind: auto_levels

augment:
  crop_border: reflect  # A black border would bias the image's statistics.
