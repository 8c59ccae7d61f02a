"""What each tab asks of the app."""
