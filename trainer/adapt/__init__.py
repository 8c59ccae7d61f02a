"""Fit a bundle to one site's graded stills and videos."""
