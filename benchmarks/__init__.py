"""Measurements of speed and of calibration. None of this is run by the tests."""
