# GC-ART after a mild levels stretch, for a pretrained backbone.
# docs/training.md has its results.
name: gcart_levels

frontend:
  kind: gcart_levels
