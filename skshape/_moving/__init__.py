"""What is behind `difference_frames` and `detect_moving`. `search` has the steps.

A stack here has the axes (frame, row, column), with NaN where a sample is missing. A
signal is a frame of one row. A track is a row of (y, x, dy, dx): its place at the
middle time, and how far it travels from the first time to the last.
"""
