"""Turn a source into a data set. Each kind of source has a package; `dispatch` picks among them."""
