"""Training samples, losses and loops, and cross-validation of the trained models."""
