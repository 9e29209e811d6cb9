"""Whether a model is fed as it was trained, and answers as nnU-Net would."""
