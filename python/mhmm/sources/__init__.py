"""Data that does not fit in memory, and data on a Dask cluster."""
