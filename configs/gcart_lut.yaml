# Ablation: GC-ART with a piecewise-linear curve through nine increasing knots.
# Every other key has the paper's value, as in gcart.yaml.
name: gcart_lut

frontend:
  kind: gcart
  curve: lut
  penalty_weight: 0
