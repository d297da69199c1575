"""Parse each supported file format into a `RawTable`."""
