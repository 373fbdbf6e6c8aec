"""Simulated nodes: what kubelets would write to the API, with no containers behind it."""
