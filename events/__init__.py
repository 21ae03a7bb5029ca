"""The vocabulary, the log, command streams, blobs and the folds that every process shares."""
