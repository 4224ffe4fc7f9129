"""The generic table: separator, header, names and units. It knows no vendor."""
