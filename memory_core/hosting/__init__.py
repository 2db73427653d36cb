"""What the pages and the HTTP routes of one process share: authentication, settings and tenants."""
