"""A host's command line, which may start from arguments that the user wrote."""

from collections.abc import Iterable


class Arguments(list[str]):
    def has(self, *flags: str) -> bool:
        return any(word.partition("=")[0] in flags for word in self)

    def default(self, flag: str, *values: str, unless: Iterable[str] = ()) -> None:
        """Add an option, unless the user gave it or one of its other spellings."""
        if not self.has(flag, *unless):
            self.extend([flag, *values])

    def drop(self, *flags: str) -> bool:
        """Remove flags that take no value. Tell whether there was one."""
        found = any(word in flags for word in self)
        self[:] = [word for word in self if word not in flags]
        return found

    def take(self, *flags: str) -> str | None:
        """Remove an option that takes one value, and return its last value."""
        value, kept, words = None, [], iter(self)
        for word in words:
            flag, equals, rest = word.partition("=")
            if flag in flags:
                value = rest if equals else next(words, None)
            else:
                kept.append(word)
        self[:] = kept
        return value

    def value(self, *flags: str) -> str | None:
        return Arguments(self).take(*flags)
