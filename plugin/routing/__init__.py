"""Which studies are analysed, and where their results go."""
