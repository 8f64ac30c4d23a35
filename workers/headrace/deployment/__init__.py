"""An app as a whole: its topics and plan history, and admission, query, rescale and reset."""
