"""Fitting a recipe to a few recordings of one motor. docs/calibration.md has the method."""
