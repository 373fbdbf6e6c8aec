"""Pure functions from a snapshot of the cluster to findings. `walk` chooses among them."""
