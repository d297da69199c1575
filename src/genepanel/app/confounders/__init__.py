"""Detection of confounders: related samples, batches and sequencing depth."""
