"""`trimtab explain`, on one cluster under stock's manager."""
