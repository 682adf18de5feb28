"""Where and for how long work runs: in this process or on Ray, within a budget."""
