"""The published comparisons of estimators, features and beliefs, with their plots and reports."""
