"""Answers for programs: the commands' JSON, and the list of questions that the web API and `regimes mcp` both serve."""
