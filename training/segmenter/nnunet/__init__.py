"""The one adapter to the code with which nnU-Net plans, preprocesses and trains."""
