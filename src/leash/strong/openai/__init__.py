"""The adapters for OpenAI's Responses API and for servers with its Chat Completions API."""
