"""The names of the features, for those who must know them without importing numpy."""

PREDICTING_STATES = "predicting-states"
HIDDEN_STATES = "hidden-states"
RIVALS = "rivals"  # of written code alone, since it looks below the line
SELF_ATTENTION = "self-attention"  # for the attention score, a baseline

PUBLISHED = (HIDDEN_STATES, "attention", "probabilities", "similarity", "ranks", "lookback")
STATISTICS, TEXT = "statistics", "text"  # the columns of tokens.py and of text.py
FEATURES = (*PUBLISHED, PREDICTING_STATES, STATISTICS, TEXT)
CHOICES = (*FEATURES, RIVALS)
# These are the same for a completion that has ended and for code that is read.
DEFECT_FEATURES = (PREDICTING_STATES, STATISTICS, TEXT, RIVALS)
