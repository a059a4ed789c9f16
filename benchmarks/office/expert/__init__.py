"""The scripted expert, which stands in for a strong model. It reads only its prompt."""
