"""Character Detection Matching, as UniMERNet's tool computes it. Start at `scorer.open_cdm`."""
