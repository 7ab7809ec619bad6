# Gamma correction.
# Every other key has the paper's value, as in gcart.yaml.
name: gamma_3.0

frontend:
  kind: gamma
  gamma: 3.0
