"""The settings of a study with instructions and a reading form."""

FORM_STUDY = {
    "title": "Nodules at baseline",
    "instructions": "Read each case as a baseline screen.\n\nMeasure on the lung window.",
    "questions": [
        {"name": "Type", "kind": "choice", "required": True, "options": ["solid", "part-solid", "ground-glass"]},
        {"name": "Size", "kind": "number", "required": True, "unit": "mm", "minimum": 1, "maximum": 60},
        {"name": "Remark", "kind": "text"},
    ],
}
