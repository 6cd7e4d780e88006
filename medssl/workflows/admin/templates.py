"""Ready-made studies and questions, to start from and then edit.

Readers see all of this text, so none of it says that the study measures which cases get labelled.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from medssl.errors import MedsslError
from medssl.store.settings import are_numbered
from medssl.store.study.questions import Question

_HOW_TO_READ = (
    "Judge only the marked nodule, and read on your own, without discussing cases with the other readers. "
    'Answer "not a nodule" if the finding is something else, and "unreadable" if the images do not let you judge it.'
)


@dataclass(frozen=True)
class Template:
    """A scale of classes, with the words that readers need to use it.

    Attributes:
        name: What `medssl init --template` calls it. `spellings` are accepted too.
        caption: What the Study page calls it.
        definitions: What each class means, from the lowest class to the highest.
    """

    name: str
    caption: str
    spellings: tuple[str, ...]
    title: str
    instructions: str
    definitions: dict[str, str]

    @property
    def classes(self) -> tuple[str, ...]:
        """Return the classes, from low to high."""
        return tuple(self.definitions)


TEMPLATES = (
    Template(
        name="suspicion",
        caption="Three-class suspicion",
        spellings=("three-class", "3-class", "benign-indeterminate-malignant"),
        title="Suspicion of lung nodules",
        instructions=f"Say how suspicious each nodule looks.\n\n{_HOW_TO_READ}",
        definitions={
            "benign": "It looks benign, and you would not investigate it for cancer.",
            "indeterminate": "Its appearance does not favour either benign or malignant.",
            "malignant": "It looks suspicious enough that you would investigate it for cancer.",
        },
    ),
    Template(
        name="lidc",
        caption="LIDC's 1 to 5",
        spellings=("lidc-idri", "lidc-1-5", "1-5", "1-to-5"),
        title="Likelihood of malignancy",
        instructions=(
            "Rate how likely each nodule is to be malignant, from 1 to 5. As LIDC's radiologists did, suppose that the "
            f"patient is a man of 60 who smokes.\n\n{_HOW_TO_READ}"
        ),
        definitions={
            "1": "Highly unlikely to be malignant.",
            "2": "Moderately unlikely to be malignant.",
            "3": "Indeterminate.",
            "4": "Moderately suspicious for malignancy.",
            "5": "Highly suspicious for malignancy.",
        },
    ),
    # Category 0 and the modifier S say nothing of how suspicious a nodule is, so neither is on the scale.
    Template(
        name="lung-rads",
        caption="Lung-RADS",
        spellings=("lung-rads-2022", "lung-rads-v2022"),
        title="Lung-RADS categories",
        instructions=(
            "Give each nodule its Lung-RADS v2022 category, as at a baseline screening CT with no earlier scan. "
            "Size is the mean of the long and the short axis, on the lung window, to one decimal place in mm.\n\n"
            f"{_HOW_TO_READ}\n\n"
            'For category 0, which includes a finding that looks infectious or inflammatory, answer "unreadable" and '
            "say why in a note. The modifier S does not change the category.\n\n"
            "The definitions are a summary. For cysts, growth and new nodules, follow the American College of "
            "Radiology's own table."
        ),
        definitions={
            "1": "Negative. Contains fat, or has complete, central, popcorn or concentric-ring calcification.",
            "2": (
                "Benign. Solid or part-solid under 6 mm. Non-solid under 30 mm. Juxtapleural under 10 mm, if solid, "
                "smooth, and oval, lentiform or triangular. In a subsegmental airway."
            ),
            "3": (
                "Probably benign. Solid from 6 to under 8 mm. Part-solid of 6 mm or more, with a solid part under "
                "6 mm. Non-solid of 30 mm or more."
            ),
            "4A": (
                "Suspicious. Solid from 8 to under 15 mm. Part-solid with a solid part from 6 to under 8 mm. "
                "In a segmental or more proximal airway."
            ),
            "4B": "Very suspicious. Solid of 15 mm or more. Part-solid with a solid part of 8 mm or more.",
            "4X": "Category 3 or 4, with further signs of cancer, such as spiculation or enlarged lymph nodes.",
        },
    ),
    Template(
        name="binary",
        caption="Benign or malignant",
        spellings=("benign-malignant", "two-class", "2-class"),
        title="Benign or malignant",
        instructions=f"Say whether each nodule is more likely to be benign or malignant.\n\n{_HOW_TO_READ}",
        definitions={
            "benign": "More likely to be benign than malignant.",
            "malignant": "More likely to be malignant than benign.",
        },
    ),
)

QUESTIONS = (
    Question(name="Nodule type", kind="choice", options=("solid", "part-solid", "non-solid")),
    Question(name="Spiculation", kind="choice", options=("absent", "present")),
    Question(
        name="Lobe", kind="choice", options=("right upper", "right middle", "right lower", "left upper", "left lower")
    ),
    Question(name="Diameter", kind="number", unit="mm", minimum=0, maximum=200),
    Question(name="Other significant finding (S)", kind="choice", options=("no", "yes")),
)


def find_template(name: str) -> Template:
    """Return the template of that name, whatever its capitals and punctuation.

    >>> find_template("LungRADS").classes
    ('1', '2', '3', '4A', '4B', '4X')
    """
    for template in TEMPLATES:
        if _bare(name) in map(_bare, (template.name, template.caption, *template.spellings)):
            return template
    raise MedsslError(f"'{name}' is not a template. Choose from {', '.join(each.name for each in TEMPLATES)}.")


def starting_settings(template: str | None, classes: Sequence[str] | None) -> dict[str, Any]:
    """Return a new project's settings from a template or from classes.

    With neither, it has the first template's classes. It has no instructions, so nothing comes before its first case.
    """
    names = TEMPLATES[0].classes if classes is None else tuple(name.strip() for name in classes)
    if template is None:
        is_known = any(_lowered(names) == _lowered(each.classes) for each in TEMPLATES)
        return {"classes": names, "ordered": is_known or are_numbered(names)}
    chosen = find_template(template)
    if classes is not None and names != chosen.classes:
        raise MedsslError(
            f"The template '{chosen.name}' has the classes {', '.join(chosen.classes)}. "
            "Give --template or --classes, not both."
        )
    return {
        "classes": chosen.classes,
        "ordered": True,
        "title": chosen.title,
        "instructions": chosen.instructions,
        "definitions": chosen.definitions,
    }


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _lowered(names: Sequence[str]) -> list[str]:
    return [name.casefold() for name in names]
