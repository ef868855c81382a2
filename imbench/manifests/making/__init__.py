"""New manifests and datasets from old ones."""
