"""Results as text: tables of rows."""
