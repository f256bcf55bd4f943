"""The built-in rules. Of two that find the same bytes, the earlier names the kind."""

from . import (
    addresses,
    assignments,
    kubernetes,
    logins,
    national_ids,
    numbers,
    other_languages,
    people,
    phones,
    records,
    streets,
    tokens,
)

_BY_SHAPE = (tokens, addresses, numbers, phones)
_SECRETS_BY_PLACE = (logins, assignments, other_languages, kubernetes)
_PERSONAL = (national_ids, records, streets, people)

BUILT_IN = tuple(rule for module in (*_BY_SHAPE, *_SECRETS_BY_PLACE, *_PERSONAL) for rule in module.RULES)
SECRETS = tuple(rule for module in (tokens, *_SECRETS_BY_PLACE) for rule in module.RULES)
