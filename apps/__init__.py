"""The bundled apps. They use only the public API."""
