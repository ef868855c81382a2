"""The sandbox: starting TeX and the rasterisers under limits."""
