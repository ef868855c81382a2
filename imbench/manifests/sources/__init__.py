"""Getting the files that a manifest names: downloads, archives and the Hub."""
