"""The person's MCP servers, as tools for khtui's agent."""
