"""How a class is named in a sentence. A numbered class, such as a rating of 1 to 5, would otherwise read as a count."""


def as_adjective(name: str) -> str:
    """Name a class so that it can follow "are" or a percentage.

    >>> as_adjective("malignant"), as_adjective("4A")
    ('malignant', 'rated 4A')
    """
    return f"rated {name}" if name[0].isdigit() else name


def as_noun(name: str) -> str:
    """Name a class so that it can follow "the prevalence of".

    >>> as_noun("malignant"), as_noun("4")
    ('malignant', 'rating 4')
    """
    return f"rating {name}" if name[0].isdigit() else name


def cases_of(name: str, noun: str = "cases") -> str:
    """Name the cases of a class.

    >>> cases_of("malignant"), cases_of("4"), cases_of("2", "ones")
    ('malignant cases', 'cases rated 4', 'ones rated 2')
    """
    return f"{noun} rated {name}" if name[0].isdigit() else f"{name} {noun}"


def capitalised(text: str) -> str:
    """Make the first letter a capital, and leave a name such as "GGO" as it is."""
    return text[:1].upper() + text[1:]
