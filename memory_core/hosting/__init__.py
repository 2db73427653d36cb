"""What the pages and the HTTP routes of one process share: who may enter, and each one's space."""
