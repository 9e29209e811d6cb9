"""Retraining the tumour burden model by the DEEP-PSMA recipe, and measuring any such model."""
