# Differentiable histogram equalization, which the paper does not evaluate.
# Every other key has the paper's value, as in gcart.yaml.
name: soft_he

frontend:
  kind: soft_he
  bins: 64
  bandwidth: 2.5e-4  # the square of the bins' spacing
