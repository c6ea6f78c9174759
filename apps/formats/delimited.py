"""The compiler's reader of CSV dialects, for the built-in apps. It is not public."""

from streamlang.files.csv_dialect import CsvDialect, not_csv

__all__ = ["CsvDialect", "not_csv"]
