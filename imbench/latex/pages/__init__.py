"""Formulas on whole pages: finding them in Markdown, and matching them with references."""
