"""Classes that an analysis counts as one, such as ratings 4 and 5 against the rest."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from medssl.errors import MedsslError

REST = "rest"
MAX_NAME = 40
MAX_TEXT = 1000

# Each merged class's name, and the classes that it holds.
Groups = Mapping[str, Sequence[str]]
# The same as pairs, among which a name can still occur twice.
_Named = Sequence[tuple[str, Sequence[str]]]


@dataclass(frozen=True)
class Merge:
    """A project's classes, divided into those of an analysis. It is false if it changes nothing.

    A merged class stands where its first member does, so a scale keeps its order.

    Attributes:
        source: The project's classes.
        members: For each class of the analysis, merged or not, the project's classes that it holds.

    >>> merge = Merge.parse("4+5=suspicious, 1+2", "12345")
    >>> merge.classes, merge.label("5"), merge.label("unreadable")
    (('1+2', '3', 'suspicious'), 'suspicious', 'unreadable')
    """

    source: tuple[str, ...]
    members: Mapping[str, tuple[str, ...]]

    @classmethod
    def parse(cls, texts: str | Sequence[str], classes: Sequence[str], reserved: Collection[str] = ()) -> "Merge":
        """Read merges such as `4+5=suspicious` and `rest=other`, from one text with commas or from several.

        Args:
            reserved: The names that no merged class may take.
        """
        text = texts if isinstance(texts, str) else ",".join(texts)
        if len(text) > MAX_TEXT:
            raise MedsslError(f"A merge can have at most {MAX_TEXT:,} characters.")
        parts = [_parse_part(part.strip(), classes) for part in text.split(",") if part.strip()]
        if sum(not members for _, members in parts) > 1:
            raise MedsslError(f"'{REST}' can be merged only once.")
        rest = [each for each in classes if not any(each in members for _, members in parts)]
        if not rest and not all(members for _, members in parts):
            raise MedsslError(f"'{REST}' holds no class, since every class is named in another merge.")
        merge = cls.named([(name, members or rest) for name, members in parts], classes, reserved)
        if parts and not merge:
            raise MedsslError(f"'{text.strip()}' merges nothing. Join classes with +, as in {_example(classes)}.")
        return merge

    @classmethod
    def named(cls, groups: _Named, classes: Sequence[str], reserved: Collection[str] = ()) -> "Merge":
        """Return the merge of some groups of classes, under the names that a user gave. An empty name is filled in."""
        for name, _ in groups:
            if len(name) > MAX_NAME or not name.isprintable() or set(name) & set(",="):
                raise MedsslError(f"The name '{name}' must have at most {MAX_NAME} characters, and no comma or '='.")
            if name.casefold() in reserved:
                raise MedsslError(f"'{name}' is an answer in every project, and cannot name a merged class.")
        filled = [(name or default_name([c for c in classes if c in members]), members) for name, members in groups]
        return cls._checked(filled, classes)

    @classmethod
    def of(cls, groups: Groups, classes: Sequence[str]) -> "Merge":
        """Return the merge whose `groups` were saved. Any class that they do not name stays as it is."""
        return cls._checked(list(groups.items()), classes)

    @classmethod
    def _checked(cls, groups: _Named, classes: Sequence[str]) -> "Merge":
        merged = [member for _, members in groups for member in members]
        for member in merged:
            if member not in classes:
                raise _no_such_class(member, classes)
            if merged.count(member) > 1:
                raise MedsslError(f"The class '{member}' is named twice. It can be in only one merged class.")
        everything = [*groups, *((each, [each]) for each in classes if each not in merged)]
        folded = [name.casefold() for name, _ in everything]
        for name, _ in everything:
            if folded.count(name.casefold()) > 1:
                raise MedsslError(f"Two classes would be called '{name}'. Give the merged class another name.")
        if len(everything) < 2:
            raise MedsslError("That merges every class into one. At least two classes must remain.")
        everything.sort(key=lambda group: min(map(classes.index, group[1])))
        return cls(tuple(classes), {name: tuple(sorted(members, key=classes.index)) for name, members in everything})

    def __bool__(self) -> bool:
        return bool(self.groups)

    @property
    def classes(self) -> tuple[str, ...]:
        """Return the classes of the analysis, in order."""
        return tuple(self.members)

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """Return the classes that were merged or renamed, which is what a run saves."""
        return {name: members for name, members in self.members.items() if members != (name,)}

    @property
    def keeps_order(self) -> bool:
        """Return whether only neighbours are merged. If others are, the merged classes are no longer a scale.

        >>> Merge.parse("4+5", "12345").keeps_order, Merge.parse("1+5", "12345").keeps_order
        (True, False)
        """
        return len(list(groupby(self.source, self.label))) == len(self.members)

    def label(self, answer: str) -> str:
        """Return the class that an answer counts as. An answer that is no class is returned as it is."""
        return merged_label(self.members, answer)

    def coarsened(self, counts: Sequence[int], at_least: int) -> "Merge | None":
        """Return a further merge of neighbours in which each class has enough labels, if two classes can have.

        The rarest class joins the rarer of its neighbours, until none has too few.

        >>> Merge.of({}, "12345").coarsened([9, 9, 20, 6, 2], 5).groups
        {'4+5': ('4', '5')}
        """
        names = list(self.members)
        groups = list(self.members.values())
        sizes = list(counts)
        while min(sizes) < at_least:
            if len(sizes) == 2:
                return None
            rarest = sizes.index(min(sizes))
            partner = min((k for k in (rarest - 1, rarest + 1) if 0 <= k < len(sizes)), key=sizes.__getitem__)
            pair = slice(min(rarest, partner), max(rarest, partner) + 1)
            joined = tuple(sorted(groups[rarest] + groups[partner], key=self.source.index))
            names[pair] = [default_name(joined)]
            groups[pair] = [joined]
            sizes[pair] = [sizes[rarest] + sizes[partner]]
        return Merge(self.source, dict(zip(names, groups, strict=True)))


def merged_label(groups: Groups, answer: str) -> str:
    """Return the merged class that holds an answer, or else the answer."""
    return next((name for name, members in groups.items() if answer in members), answer)


def merged_classes(groups: Groups, classes: Sequence[str]) -> tuple[str, ...]:
    """Return the classes after a merge. Unlike `Merge.of`, it accepts one that the classes have since outgrown."""
    return tuple(dict.fromkeys(merged_label(groups, each) for each in classes))


def default_name(members: Sequence[str]) -> str:
    """Return the name of a merged class that was given none."""
    return "+".join(members)


def as_option(groups: Groups) -> str:
    """Write merged classes as `Merge.parse` reads them.

    >>> as_option({"1+2": ["1", "2"], "suspicious": ["4", "5"]})
    '1+2,4+5=suspicious'
    """
    return ",".join("=".join(dict.fromkeys([default_name(members), name])) for name, members in groups.items())


def as_argument(groups: Groups) -> str:
    """Write merged classes as they are typed in a shell."""
    return f"--merge {shlex.quote(as_option(groups))}"


def in_words(groups: Groups) -> str:
    """Say which classes were merged. It is empty if none were.

    >>> in_words({"1+2+3": ["1", "2", "3"], "suspicious": ["4", "5"]})
    '1, 2 and 3 as one class; 4 and 5 as suspicious'
    """
    return "; ".join(
        f"{listed(members)} as {'one class' if name == default_name(members) else name}"
        for name, members in groups.items()
    )


def listed(classes: Sequence[str]) -> str:
    """Write classes as a sentence lists them."""
    return " and ".join(filter(None, [", ".join(classes[:-1]), classes[-1]]))


def _parse_part(part: str, classes: Sequence[str]) -> tuple[str, Sequence[str]]:
    """Return the name, which may be empty, and the members. `rest` has none yet."""
    joined, equals, name = (each.strip() for each in part.partition("="))
    if not joined or (equals and not name):
        raise MedsslError(f"Cannot read the merge '{part}'. Write it as {_example(classes)}=NAME.")
    spellings = {_spelling(each): each for each in classes}
    pieces = _spelling(joined).split("+")
    readings = _readings(pieces, spellings)
    if len(readings) > 1:
        raise MedsslError(f"'{joined}' can be read in two ways, since a class has + in its name. Reorder its classes.")
    if readings:
        return name, readings[0]
    if pieces == [REST]:
        return name, ()
    if REST in pieces and REST not in spellings:
        raise MedsslError(f"'{REST}' stands alone, as in {REST}=other. It holds every class that is not named.")
    if unknown := [each.strip() for each in joined.split("+") if each.strip() and _spelling(each) not in spellings]:
        raise _no_such_class(unknown[0], classes)
    raise MedsslError(f"Cannot read the merge '{part}'. Each + needs a class on either side.")


def _readings(pieces: Sequence[str], spellings: Mapping[str, str]) -> list[list[str]]:
    """Return the ways to read the pieces between plus signs as classes, whose own names may hold such a sign."""
    # For each number of pieces read, two readings are enough to show that there is more than one.
    found: list[list[list[str]]] = [[[]]]
    for end in range(1, len(pieces) + 1):
        lasts = ((start, spellings.get("+".join(pieces[start:end]))) for start in range(max(end - MAX_NAME, 0), end))
        found.append([[*before, last] for start, last in lasts if last for before in found[start]][:2])
    return found[-1]


def _spelling(text: str) -> str:
    return "+".join(piece.strip() for piece in text.casefold().split("+"))


def _example(classes: Sequence[str]) -> str:
    return default_name(classes[-2:])


def _no_such_class(name: str, classes: Sequence[str]) -> MedsslError:
    return MedsslError(f"There is no class '{name}' to merge. The classes are {', '.join(classes)}.")
