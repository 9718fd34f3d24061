"""What each tab shows, as HTML. The app and the static export both draw on these."""
