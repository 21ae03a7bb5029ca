"""Background jobs on RQ, which no run waits for: notifications, reports, clean-up, archiving."""
