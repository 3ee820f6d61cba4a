"""Notices what users do to modules that a speed rewrite would bypass."""

from torch import nn

# Torch has no public way to ask for hooks.
_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
_WEIGHT_HOOKS = ("_backward_hooks", "_post_accumulate_grad_hooks")


def has_hooks(module: nn.Module) -> bool:
    return any(getattr(module, kind) for kind in _HOOKS)


def has_global_hooks() -> bool:
    return any(getattr(nn.modules.module, f"_global{kind}") for kind in _HOOKS)


def count_changes(module: nn.Module) -> int:
    """Hooks, replaced `forward` methods and torch's parametrizations, in it and in its parts."""
    count = 0
    for inner in module.modules():
        attributes = vars(inner)
        count += sum(len(attributes[kind]) for kind in _HOOKS)
        count += ("forward" in attributes) + ("parametrizations" in inner._modules)
        weights = [weight for weight in inner._parameters.values() if weight is not None]
        count += sum(len(getattr(w, kind) or ()) for w in weights for kind in _WEIGHT_HOOKS)
    return count
