"""False claims of success and their honest twins: which are stopped, and by what."""
