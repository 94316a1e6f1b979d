"""Finding marks inside a whole picture: propose places, screen them, confirm them, and merge the finds."""
