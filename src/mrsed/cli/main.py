"""The `mrsed` command."""
