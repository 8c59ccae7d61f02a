"""The packaged recipes, and what a recipe may hold."""
