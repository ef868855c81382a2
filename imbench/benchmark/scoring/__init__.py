"""From predictions to scores. Start at `evaluation.evaluate`."""
