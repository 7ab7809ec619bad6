# The built-in Zero-DCE before the classifier, with its weights frozen.
# Every other key has the paper's value, as in gcart.yaml.
name: zero_dce_frozen

frontend:
  kind: zero_dce

transfer:
  frontend: zero_dce
  freeze_frontend: true
