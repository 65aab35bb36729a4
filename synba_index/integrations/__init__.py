"""Plug-ins for other attack libraries. Neither library is a dependency of SynBA."""
