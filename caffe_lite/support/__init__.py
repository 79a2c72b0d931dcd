"""What any program needs: files, a cache, limits, memory and locks. Nothing here knows of nets."""
