"""Receiving images by STOW-RS, and the multipart bodies of DICOMweb."""
