"""The one mechanism behind the lenses: show a view on the way out, and carry edits of it over on the way back."""
