"""What the pages are made of: figures, widgets and reply workers."""
