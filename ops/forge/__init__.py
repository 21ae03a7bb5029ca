"""GitHub, Gitea and Forgejo: issues become runs, and runs become pull requests."""
