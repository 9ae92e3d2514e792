"""What the Storage page shows and deletes."""
