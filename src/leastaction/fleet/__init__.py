"""Many learners, on the local cores or on a Dask cluster."""
