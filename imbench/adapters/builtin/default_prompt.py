"""A chat model is asked one of these, unless its family or the user has another prompt."""

DEFAULT_PROMPT = "Transcribe the formula in this image as LaTeX. Reply with the LaTeX only."
PAGE_PROMPT = (
    "Transcribe this page as Markdown, in reading order. Write all mathematics as LaTeX: between "
    "$ and $ within a line, and between $$ and $$ where it is displayed. "
    "Reply with the Markdown only, and put no code fence around it."
)
