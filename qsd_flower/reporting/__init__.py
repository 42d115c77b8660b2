"""Tables, plots and the page, from stored results alone."""
