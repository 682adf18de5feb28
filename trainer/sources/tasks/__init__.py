"""Tasks and their answers: ask, run the tests, label the lines, name the type of fault."""
