"""Commands that fork a run, or move it between homes."""
