"""Extract a data set's features once, cache them, and stream them as examples."""
