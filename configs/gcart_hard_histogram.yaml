# Ablation: GC-ART with a hard histogram (plain bin counts).
# Every other key has the paper's value, as in gcart.yaml.
name: gcart_hard_histogram

frontend:
  kind: gcart
  histogram: hard
