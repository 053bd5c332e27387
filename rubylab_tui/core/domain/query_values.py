"""Tells a credential from a harmless value under a vague name in a URL's query, such as `key`."""

import re

_FIELD_WORDS = (
    "id|uuid|name|title|label|type|kind|status|state|date|time|day|month|year|created|updated|at|price|amount|total|"
    "count|score|rating|rank|size|value|text|email|city|country|region|lang|language|category|tag|sku|order|customer|"
    "product|item|sale|revenue|report|top|first|last"
)
_CHOOSES_DATA = re.compile(
    rf"(?i:(?:(?:{_FIELD_WORDS})s?(?:[_.-]|(?:19|20)\d\d)?){{1,4}})|(?:19|20)\d\d(?:-\d\d){{1,2}}|[A-Z]+(?:-\d+)+"
)


def chooses_data(value: str) -> bool:
    """Whether a value names a field or a record, as `order_id`, `2024-01` and `ORD-17` do."""
    return bool(_CHOOSES_DATA.fullmatch(value))


def is_mixed(value: str) -> bool:
    """Whether a value has digits among its letters, as `Zq9plum71harbour` has and `sales2024report` has not."""
    for segment in re.findall(r"[A-Za-z0-9]+", value):
        undated = re.sub(r"(?<!\d)(19|20)\d\d(?!\d)", "", segment)
        shortest = 8 if len(re.findall(r"\d+", undated)) > 1 else 16
        if len(undated) >= shortest and re.search(r"[A-Za-z]\d+[A-Za-z]", undated):
            return True
    return False
