"""What `inspect` found."""

from hepclass.engine.summary import Result


class InspectedColumn(Result):
    """One column. Its range is that of the finite values; for lists, of all their items."""

    type: str
    kind: str
    fault: str | None = None
    """Why it cannot be read, if the reason is not its type."""
    minimum: int | float | None = None
    maximum: int | float | None = None
    missing: int = 0
    infinite: int = 0
    longest_list: int | None = None
    values: dict[str, int] | None = None
    """The commonest values of a text column, with their counts."""
    more_values: bool = False


class InspectedTable(Result):
    file: str
    tree: str | None
    format: str
    entries: int
    weight: float = 1.0
    """The tree weight, a factor on every event's weight."""
    entries_read: int
    """How many of the first entries the ranges come from."""
    columns: dict[str, InspectedColumn]


class InspectSummary(Result):
    tables: list[InspectedTable]
    other_objects: dict[str, dict[str, str]]
    """Per ROOT file, the class of each object that is not a tree."""
