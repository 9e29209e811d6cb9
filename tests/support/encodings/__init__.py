"""One scan written in the many ways that hospitals send it, without any of our reading code."""
