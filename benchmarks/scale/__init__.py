"""Time and peak memory of each command, Python call and page, on synthetic projects of growing size."""
