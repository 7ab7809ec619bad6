# The built-in CONE before the classifier, with its weights frozen.
# Every other key has the paper's value, as in gcart.yaml.
name: cone_frozen

frontend:
  kind: cone

transfer:
  frontend: cone
  freeze_frontend: true
