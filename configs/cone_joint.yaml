# The built-in CONE before the classifier, fine-tuned jointly with it.
# Every other key has the paper's value, as in gcart.yaml.
name: cone_joint

frontend:
  kind: cone

transfer:
  frontend: cone
  freeze_frontend: false
