"""Who may write: Kopf's peering fenced by a Lease, and the checks for other managers."""
