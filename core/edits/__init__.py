"""Learn rules from the last edits, and find where else they apply. No model and no checker is needed."""
