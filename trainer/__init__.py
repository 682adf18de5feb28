"""From a source of code to an installed detector: data set, features, fit, report."""
