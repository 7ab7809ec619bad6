# Ablation: GC-ART with a quartic curve.
# Every other key has the paper's value, as in gcart.yaml.
name: gcart_polynomial

frontend:
  kind: gcart
  curve: polynomial
