"""One file for each topic. Tests/README.md says how to add a check."""
