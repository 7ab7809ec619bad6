# Gamma correction.
# Every other key has the paper's value, as in gcart.yaml.
name: gamma_2.2

frontend:
  kind: gamma
  gamma: 2.2
