"""A template against a window: the linear model, its fast paths and its score."""
