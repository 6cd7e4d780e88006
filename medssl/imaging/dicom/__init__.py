"""DICOM series, from files or from a PACS."""
