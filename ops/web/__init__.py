"""The web page: runs at a glance, one run live, and the means to steer it."""
