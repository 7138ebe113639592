"""Which tools to offer for a task: relevance to its words, then each tool's record."""
