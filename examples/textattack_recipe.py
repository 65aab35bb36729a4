"""textattack attack --attack-from-file examples/textattack_recipe.py --model ..."""

from synba_index.integrations.textattack import attack

__all__ = ["attack"]
