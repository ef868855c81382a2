"""Drawing: from PDF pages to pictures."""
