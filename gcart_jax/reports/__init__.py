"""Tables, plots and analyses of a directory of runs."""
