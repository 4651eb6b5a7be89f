"""Tables, figures and the page. It knows no command."""
