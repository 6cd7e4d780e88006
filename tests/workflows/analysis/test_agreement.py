import json
from dataclasses import replace

import krippendorff
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from medssl.store import log, queue
from medssl.store.project import Project
from medssl.store.study.questions import Question
from medssl.workflows.analysis.agreement import self_agreement, team_agreement
from medssl.workflows.importing.case_import import import_cases
from support.commands import exported, medssl

KAPPAS = {"quadratic_kappa": "quadratic", "linear_kappa": "linear", "kappa": None}


def with_settings(project, **changes):
    return replace(project, settings=project.settings.model_copy(update=changes))


def write(project, *events):
    """Log events that are given as (case, reader, label, further fields)."""
    with project.database.writing() as connection:
        for case, reader, label, *fields in events:
            fields = {"action": log.action_for(label), "route": "queue", **dict(*fields)}
            operation = str(log.last_number(connection))
            log.append(connection, [log.Event(operation=operation, case=case, reader=reader, label=label, **fields)])


def figures(project, *options):
    return json.loads(medssl("agreement", project.folder, "--json", *options).stdout)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_lidcs_ratings_get_their_median_and_the_libraries_agreement(real_data, tmp_path):
    folder = real_data / "lidc2d"
    ratings = pd.read_csv(folder / "ratings.csv")
    ratings.sample(frac=1, random_state=0).to_csv(tmp_path / "shuffled.csv", index=False)
    labels = []
    for path in (folder / "ratings.csv", tmp_path / "shuffled.csv"):
        project = Project.create(tmp_path / path.stem, list("12345"))
        import_cases(project, folder / "cases.csv", images=folder / "images.npz")
        medssl("import-labels", project.folder, path)
        labels.append(pd.Series({row["case_id"]: int(row["label"]) for row in exported(project, "labels")}))
    assert labels[0].equals(labels[1])
    table = ratings.pivot(index="case_id", columns="reader", values="label")
    off = labels[0] - table.median(axis=1)
    assert (off[table.count(axis=1) % 2 == 1] == 0).all()
    assert set(off) == {-0.5, 0, 0.5}
    assert 0.45 < (off[off != 0] > 0).mean() < 0.55

    found = figures(project)["between_readers"]
    printed = medssl("agreement", project.folder).stdout
    for level in ("ordinal", "nominal"):
        alpha = found[f"{level}_alpha"]
        assert alpha["estimate"] == pytest.approx(krippendorff.alpha(table.T, level_of_measurement=level))
        assert f"{alpha['estimate']:.2f} ({alpha['low']:.2f} to" in printed
    assert len(found["pairs_of_readers"]) >= 6
    for pair in found["pairs_of_readers"]:
        shared = table[pair["readers"]].dropna().to_numpy(int)
        assert pair["n_cases"] == len(shared)
        for key, weights in KAPPAS.items():
            expected = cohen_kappa_score(*shared.T, labels=range(1, 6), weights=weights)
            assert (pair[key]["estimate"] if pair[key] else np.nan) == pytest.approx(expected, nan_ok=True)

    merged = figures(project, "--merge", "4+5,rest")["between_readers"]
    suspicious = (table >= 4).astype(float).where(table.notna())
    expected = krippendorff.alpha(suspicious.T, level_of_measurement="nominal")
    assert (merged["nominal_alpha"]["estimate"], merged["ordinal_alpha"]) == (pytest.approx(expected), None)


def test_exclusions_count_in_the_nominal_figures_but_have_no_place_on_a_scale(unread):
    answers = [("benign", "benign"), ("malignant", "indeterminate"), ("benign", "unreadable")]
    write(unread, *((k + 1, reader, each[j]) for k, each in enumerate(answers) for j, reader in enumerate("AB")))
    write(unread, (4, "C", "benign"))
    ordered = team_agreement(with_settings(unread, ordered=True))
    assert "2 cases read more than once is ordinal α" in ordered.sentence
    assert ordered.second_sentence.endswith("on 3 cases.")
    assert ordered.by_pair().iloc[0].tolist()[:4] == ["A", "B", 2, "0.67 (no interval)"]
    assert ordered.by_reader()["Shared cases"].tolist() == [3, 3, 0]
    unordered = team_agreement(with_settings(unread, ordered=False))
    assert unordered.by_pair().to_dict("records") == [
        {"Reader": "A", "With": "B", "Cases": 3, "Cohen's κ": "0.14 (no interval)"}
    ]


def test_a_reader_who_comes_after_a_ruling_is_still_blind(unread):
    write(
        unread,
        (1, "A", "benign"),
        (1, "B", "malignant"),
        (1, "judge", "malignant", {"action": "adjudicated", "route": "adjudication"}),
        (1, "A", "malignant", {"route": "history"}),
        (1, "judge", "malignant"),
        (1, "C", "indeterminate"),
    )
    found = team_agreement(unread)
    assert found.readers == ["A", "B", "C"]
    assert found.pairs().to_numpy().tolist() == [[0, 1, 1], [1, 0, 1], [1, 1, 0]]


def test_a_doubted_case_counts_only_if_it_would_have_been_read_again_anyway(unread):
    write(unread, (1, "A", "benign"), (1, "B", "malignant"))
    with unread.database.writing() as connection:
        queue.ask_for_second_reads(connection, [1], "researcher")
    assert team_agreement(unread) is None
    assert team_agreement(with_settings(unread, readers_per_case=3)).agreement.n_cases == 1


def test_the_forms_questions_match_the_library(unread):
    rng = np.random.default_rng(0)
    sizes = rng.uniform(4, 20, (30, 1)) + rng.normal(0, 2, (30, 3))
    sizes[rng.random(sizes.shape) < 0.3] = np.nan
    kinds = sizes // 8
    for (case, reader), size in np.ndenumerate(sizes):
        form = None if np.isnan(size) else {"Size": float(size), "Type": f"type {kinds[case, reader]}"}
        write(unread, (case + 1, f"reader {reader}", "benign", {"form": form}))
    asked = {"Size": "number", "Type": "choice", "Lobe": "choice", "Remark": "text"}
    questions = tuple(Question.model_construct(name=name, kind=kind) for name, kind in asked.items())
    size, kind, lobe = team_agreement(with_settings(unread, questions=questions)).questions
    assert size.alpha[0] == pytest.approx(krippendorff.alpha(sizes.T, level_of_measurement="interval"))
    assert kind.alpha[0] == pytest.approx(krippendorff.alpha(kinds.T, level_of_measurement="nominal"))
    assert size.alpha[1] < size.alpha[0] < size.alpha[2]
    assert (size.n_cases, lobe.n_cases) == ((np.isfinite(sizes).sum(axis=1) > 1).sum(), 0)


def test_a_lone_readers_repeats_give_their_agreement_with_themselves(unread):
    assert self_agreement(unread) is None
    for case, (first, again) in enumerate([("benign", "benign"), ("malignant", "indeterminate")], 1):
        write(unread, (case, "A", first), (case, "A", again, {"action": "repeated", "route": "repeat"}))
    found = self_agreement(with_settings(unread, ordered=True))
    assert found.by_reader().iloc[0].tolist()[:3] == ["A", 2, "0.67 (no interval)"]
    printed = figures(unread)
    assert (printed["between_readers"], printed["within_readers"]["n_cases"]) == (None, 2)
    assert "agreement with themselves on 2 repeat reads" in medssl("agreement", unread.folder).stdout
