"""How a check's selectors compare with what a call recorded."""


def is_subset(wanted: object, actual: object) -> bool:
    """Compare mappings on the wanted keys, lists item by item, and scalars by equality."""
    if isinstance(wanted, dict):
        return isinstance(actual, dict) and all(
            key in actual and is_subset(value, actual[key]) for key, value in wanted.items()
        )
    if isinstance(wanted, list | tuple):
        return (
            isinstance(actual, list | tuple)
            and len(wanted) == len(actual)
            and all(map(is_subset, wanted, actual))
        )
    return isinstance(wanted, bool) == isinstance(actual, bool) and wanted == actual


def same_provider(wanted: str | None, provider: str | None) -> bool:
    """Compare a check's `provider`, which may leave out the end: `codex` is `codex-json`."""
    return wanted in (None, provider) or (provider or "").startswith(f"{wanted}-")
