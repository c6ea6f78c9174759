"""The backends. The core finds them through the `streamlang.backends` entry points."""
