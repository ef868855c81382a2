"""Finding the formulas of a LaTeX document, and writing each as a plain label."""
