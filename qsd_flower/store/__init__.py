"""Result folders: their identities, formats and migrations."""
