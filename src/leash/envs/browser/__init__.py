"""The browser environment, which drives pages in Chromium through Playwright."""
