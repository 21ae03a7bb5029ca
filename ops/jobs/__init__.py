"""What is done for a run off its critical path: notifications, reports, clean-up, archiving."""
