"""`perennial intake`: labelled issues become runs, and what writers say on the forge steers them.

It keeps no cursor. Each poll compares the forge with the run's log: `rules.py` says what the run
has yet to hear, and `comments.py` what the forge has yet to show.
"""
