"""Finds out why something is stuck: `reading` asks the cluster, and `rules` judge what it said."""
