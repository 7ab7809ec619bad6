# Ablation: GC-ART without the monotonicity penalty.
# Every other key has the paper's value, as in gcart.yaml.
name: gcart_no_penalty

frontend:
  kind: gcart
  penalty_weight: 0
