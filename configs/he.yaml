# Histogram equalization of each channel.
# Every other key has the paper's value, as in gcart.yaml.
name: he

frontend:
  kind: he
