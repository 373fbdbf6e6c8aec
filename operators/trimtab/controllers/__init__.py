"""One Kopf handler module per controller. Importing one adds it to the process."""
