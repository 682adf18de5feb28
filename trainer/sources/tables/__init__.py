"""Tables of tasks or generations: recognise them from their content, and read and select their rows."""
