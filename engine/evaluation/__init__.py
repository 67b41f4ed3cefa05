"""Verification by NHC's rules: errors, homogeneous samples, skill and confidence intervals."""
