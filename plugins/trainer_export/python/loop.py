"""The function that a written module calls for a run-time loop. Its source is copied there."""

from collections.abc import Callable

import torch


def loop(
    body: Callable[..., list[torch.Tensor]],
    steps: int,
    batch: torch.Tensor,
    states: list[torch.Tensor],
    sequences: list[torch.Tensor],
    fixed: list[torch.Tensor],
    keep_going: int | None = None,
) -> list[list[torch.Tensor]]:
    """Each result of `body`, step by step. A sample that has stopped repeats its last results."""
    going = torch.arange(len(batch), device=batch.device)
    history: list[list[torch.Tensor]] = []
    for step in range(steps):
        counter = torch.full((len(batch), 1, 1, 1), float(step), device=batch.device)
        given = [*(sequence[:, step] for sequence in sequences), *fixed, counter]
        outputs = body(*states, *(x[going] for x in given))
        states, results = outputs[: len(states)], outputs[len(states) :]
        merged = zip(history[-1], results, strict=True) if history else ()
        history.append([old.index_copy(0, going, new) for old, new in merged] or results)
        if keep_going is not None:
            still = results[keep_going].flatten() > 0.5
            going, states = going[still], [state[still] for state in states]
            if not len(going):
                break
    history += history[-1:] * (steps - len(history))
    return [list(values) for values in zip(*history, strict=True)]
