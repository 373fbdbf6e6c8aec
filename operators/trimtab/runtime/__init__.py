"""The cache, the queues, the client and the executor, and their place in Kopf."""
