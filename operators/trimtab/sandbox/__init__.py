"""A real control plane on loopback, with simulated nodes. Needs the `sandbox` extra."""
