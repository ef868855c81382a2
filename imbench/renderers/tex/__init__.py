"""Running TeX: from formulas to errors and PDF pages."""
