"""Scans with outlined tumour, from NIfTI files or from DICOM."""
