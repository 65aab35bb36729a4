"""Data augmentation and adversarial training."""
