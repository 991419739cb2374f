"""Where state lives: the state object, its locks, and the records kept beside it. Knows nothing of their contents."""
