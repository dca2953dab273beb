"""What is computed for each stamp: the KL divergence, and the features."""
