"""Measurements of speed and of calibration."""
