"""One file a metric, and the statistics."""
