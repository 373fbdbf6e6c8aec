"""The resource, custom and external metrics APIs, with the numbers that annotations give."""
