"""What a person can ask of a run: start, amend, resume, pause, cancel, say, answer, sync, fork.

Each request is a pure function from the run's state to a `Decision`, or raises `InputError`.
The command line and the web page both pass it to `RunView.change`, which retries on a conflict.
"""
