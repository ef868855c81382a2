"""From an image or ink file to pixels."""
