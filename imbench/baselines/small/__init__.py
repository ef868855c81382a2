"""The bundled model, `--model small`. MODEL_CARD.md says what it is."""
