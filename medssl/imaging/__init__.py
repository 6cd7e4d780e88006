"""From DICOM, NIfTI, arrays and pictures to a crop with its geometry, and from a crop to the network's grid."""
