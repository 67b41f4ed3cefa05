"""Stages 2 to 4: the centre refiner, the region-aware intensity network and the calibrator."""
