# The built-in Zero-DCE before the classifier, fine-tuned jointly with it.
# Every other key has the paper's value, as in gcart.yaml.
name: zero_dce_joint

frontend:
  kind: zero_dce

transfer:
  frontend: zero_dce
  freeze_frontend: false
