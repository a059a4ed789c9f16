"""Small helpers that know nothing about agents: files, text, tables and child processes."""
