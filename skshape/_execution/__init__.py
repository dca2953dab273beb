"""How work is cut up and run: tiles, threads and Dask."""
