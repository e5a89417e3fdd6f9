"""Questions about states rather than motions: whether they are valid, and which of them meet a pose."""
