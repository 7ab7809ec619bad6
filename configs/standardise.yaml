# Standardizes each channel of each image to a fixed mean and standard deviation.
# Every other key has the paper's value, as in gcart.yaml.
name: standardise

frontend:
  kind: standardise

augment:
  crop_border: reflect  # A black border would bias the image's statistics.
