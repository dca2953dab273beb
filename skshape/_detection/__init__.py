"""What is behind `detect` and `measure`. Start with `search.py`."""
