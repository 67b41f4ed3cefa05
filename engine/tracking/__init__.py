"""Stage 1: the kinematic tracker (section 3.1.1 of the paper)."""
