"""How likely the model found a token and its rivals."""

import numpy as np

from tabmind.backend import Logits
from tabmind.decoding.constraints.guide import token_table
from tabmind.events import Likelihood, TokenChosen
from tabmind.model import Model


def token_chosen(model: Model, logits: Logits, token: int, rivals: int, *, in_thought: bool) -> TokenChosen:
    peak = float(logits.max())
    log_total = peak + float(np.log(np.exp(logits - peak).sum(dtype=np.float64)))

    def likelihood(token: int) -> Likelihood:
        text = model.vocabulary.decode([token])
        return Likelihood(
            text, tuple(token_table(model).bytes_of(token) or text.encode()), logits.item(token) - log_total
        )

    top = np.argpartition(logits, -rivals)[len(logits) - rivals :].tolist()
    ranked = sorted(top, key=lambda rival: (-logits.item(rival), rival))
    return TokenChosen(likelihood(token), tuple(map(likelihood, ranked)), in_thought)
