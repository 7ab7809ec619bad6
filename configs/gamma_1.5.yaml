# Gamma correction.
# Every other key has the paper's value, as in gcart.yaml.
name: gamma_1.5

frontend:
  kind: gamma
  gamma: 1.5
