"""Compare optimisers at an equal budget."""
