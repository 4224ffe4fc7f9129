"""One module per array library, each imported only when its arrays appear."""
