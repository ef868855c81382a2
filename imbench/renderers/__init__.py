"""Formula to picture: TeX runs, sandbox, rasterisers, cache."""
