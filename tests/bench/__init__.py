"""`make bench`: Trimtab and stock on the same work, in one run."""
