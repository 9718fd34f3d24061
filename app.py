"""Serves the leaderboard. This is the file that a Hugging Face Space runs."""

from leaderboard.pages.site import serve

if __name__ == "__main__":
    serve()
