"""Tables, plots and the HTML page. Nothing here depends on a particular command."""
