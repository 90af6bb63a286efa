"""What a run leaves behind: records, statistics and the comparison."""
