"""Running someone's model: the worker, its host, the built-in adapters."""
