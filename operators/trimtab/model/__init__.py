"""Kinds, objects, selectors and actions as plain values. Nothing here does I/O."""
