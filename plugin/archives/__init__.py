"""Calling an archive, by DICOM or DICOMweb, behind one interface."""
