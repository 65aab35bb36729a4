"""LexiGuard: rewrite a text for another value of an attribute that should not matter."""
