"""Runs the real clients against a mock API, and judges the requests that they send."""
