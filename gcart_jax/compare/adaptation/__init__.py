"""`gcart adapt`: fine-tuning a trained classifier on simulated night, and scoring the result."""
