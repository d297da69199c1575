"""Convert parsed tables to a `Dataset` of genes, labels and groups."""
