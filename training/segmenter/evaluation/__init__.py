"""How well a model outlines tumour, by the scores of the DEEP-PSMA challenge."""
