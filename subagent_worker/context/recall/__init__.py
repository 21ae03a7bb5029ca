"""Full-text search over a run, for the `recall` tool.

The index is a row of segments, each for a fixed span of the log. Workers store a segment in the
home once its span is full, so one that has just started indexes only the end of the log.
"""
