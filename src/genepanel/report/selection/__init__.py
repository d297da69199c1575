"""Report a selection: in the terminal, as JSON, and as a directory of files."""
