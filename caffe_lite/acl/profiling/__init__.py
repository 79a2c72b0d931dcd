"""Where the time of a pass goes: `net.profile()` and LOGACL."""
