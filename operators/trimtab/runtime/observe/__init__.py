"""Health, metrics and profiles, served over TLS."""
