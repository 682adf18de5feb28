"""The detectors in torch: for fitting them, and for serving the kinds that scorers.py lacks."""
