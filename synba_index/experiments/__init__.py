"""Experiments on runs: quality, replay, comparison and calibration."""
