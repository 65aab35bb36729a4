"""SynBA: find the synonyms that break a text classifier, then harden it."""

import lazy_loader

__version__ = "0.2.0"

# The exports in __init__.pyi load on first use, so that an index look-up never imports torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
