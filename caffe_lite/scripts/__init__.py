"""Running old scripts unedited: `launcher` is the way in."""
