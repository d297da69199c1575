"""Report a comparison of optimisers: tables, figures and text for a paper."""
