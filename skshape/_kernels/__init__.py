"""Compiled loops: arrays in, arrays out, input trusted, no scikit-learn."""
