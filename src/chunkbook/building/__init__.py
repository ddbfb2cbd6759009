"""The jobs that make a recipe: a build, an update, and lazy recipes."""
