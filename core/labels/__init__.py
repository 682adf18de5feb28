"""Say which generated lines are hallucinated, by a diff against a correct solution."""
