"""The words for r. In a run on reads a case is labelled by readers, and in a run on outcomes it is verified."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Words:
    """What a sentence puts where a run on reads would say the field's own name.

    Attributes:
        looks: All that is known of a case, besides its class, that it may have been chosen by.
        answers: What a random sample's cases get.
        add_labels: Begins the advice to get more labels.
    """

    label: str
    a_label: str
    labels: str
    labelled: str
    unlabelled: str
    labelling: str
    readers: str
    looks: str
    answers: str
    audit: str
    an_audit: str
    add_labels: str


WORDS = {
    "reads": Words(
        label="label",
        a_label="a label",
        labels="labels",
        labelled="labelled",
        unlabelled="unlabelled",
        labelling="labelling",
        readers="readers",
        looks="looks",
        answers="answers",
        audit="audit",
        an_audit="an audit",
        add_labels="Label more cases",
    ),
    "outcomes": Words(
        label="outcome",
        a_label="an outcome",
        labels="outcomes",
        labelled="verified",
        unlabelled="unverified",
        labelling="verification",
        readers="clinicians",
        looks="looks and reads",
        answers="outcomes",
        audit="follow-up audit",
        an_audit="a follow-up audit",
        add_labels="Import more outcomes",
    ),
}
