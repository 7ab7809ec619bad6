"""The jitted evaluation step, its corruptions, and the replay of checkpoints."""
