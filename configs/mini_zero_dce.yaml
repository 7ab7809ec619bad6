# The paper's Zero-DCE: three convolutions that predict a curve per pixel.
# Every other key has the paper's value, as in gcart.yaml.
name: mini_zero_dce

frontend:
  kind: mini_zero_dce
  separable: false
