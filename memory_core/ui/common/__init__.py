"""What several pages share: the session, caches, HTML, widgets, forms and reply workers."""
