"""What a model can do. A tool may be entered again after a crash, and must then not act twice."""
