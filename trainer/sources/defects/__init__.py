"""Code that works and code that does not, with the lines that must change: what defect detectors learn."""
