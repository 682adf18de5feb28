"""From what is to be checked to a report, for every front end."""
