"""Work on datasets that needs TeX."""
