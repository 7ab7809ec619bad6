# The paper's Zero-DCE++: the same with separable convolutions.
# Every other key has the paper's value, as in gcart.yaml.
name: mini_zero_dce_pp

frontend:
  kind: mini_zero_dce
  separable: true
