import json
import shutil
import zipfile
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

from medssl import MedsslError
from medssl.learning.settings import RunSettings
from medssl.store import cases, erasure
from medssl.store.folder import embeddings
from medssl.store.project import Project
from medssl.worker.tasks.explain import explain_case
from medssl.workflows.admin import backups, checking
from medssl.workflows.cases import erasing
from medssl.workflows.runs import predicting, reporting, retraining, training
from medssl.workflows.runs.inputs import side_inputs
from medssl.workflows.runs.inputs.embedding_files import EmbeddingFile
from medssl.workflows.runs.models import Model
from support.commands import medssl, report_of, rows_of, table

N = 120
RNG = np.random.default_rng(0)
TRUTH = np.arange(N) % 2
IDS = np.array([f"case-{n}" for n in range(N)])
VECTORS = (RNG.normal(size=(N, 6)) + 0.8 * TRUTH[:, None]).astype(np.float32)
PICTURES = RNG.integers(255, size=(N, 16, 16), dtype=np.uint8)
CASES = pd.DataFrame({"case_id": IDS, "age": (60 + 10 * TRUTH + RNG.normal(0, 5, N)).round()})
CASES["label"] = np.where(np.arange(N) < 80, np.array(["benign", "malignant"])[TRUTH], "")
CASES["grade"] = np.where(np.arange(N) < 80, RNG.random(N), np.nan)


def written(folder, frame, pictures=PICTURES):
    """The arguments that name these cases to `import` or `predict`."""
    frame.to_csv(folder / "cases.csv", index=False)
    np.save(folder / "images.npy", pictures[: len(frame)])
    return folder / "cases.csv", "--images", folder / "images.npy"


def npz(folder, **arrays):
    np.savez(folder / "vectors.npz", **arrays)
    return folder / "vectors.npz"


@pytest.fixture(scope="module")
def _folder(tmp_path_factory):
    """A run on pictures of noise, whose column and embeddings know the class. The embeddings' source is gone."""
    root = tmp_path_factory.mktemp("features")
    medssl("init", root / "project", "--classes", "benign,malignant")
    medssl("import", root / "project", *written(root, CASES), "--keep", "age", "--keep", "grade")
    file = npz(root, case_id=np.r_[IDS[::-1], ["stranger"]], vectors=np.r_[VECTORS[::-1], VECTORS[:1]])
    medssl("train", root / "project", "--features", "Age", "--embeddings", file, "--steps", 5, "--method", "ipw")
    file.unlink()
    return root / "project"


@pytest.fixture
def project(_folder, tmp_path):
    return Project.open(shutil.copytree(_folder, tmp_path / "project"))


def test_the_report_names_the_features_and_a_retraining_keeps_them(project, tmp_path):
    report = report_of(project.folder)
    assert report["quality"]["corrected"]["figures"]["auc"]["estimate"] > 0.9
    assert report["features"]["columns"]["age"] > 0.25 < report["features"]["embeddings"]
    assert "How much each input moves its predictions: the image" in medssl("report", project.folder).stdout
    assert [(each.n_cases, each.n_dimensions) for each in side_inputs.stored_embeddings(project)] == [(N, 6)]
    assert retraining.retrain(project).settings == report["settings"]
    with pytest.raises(MedsslError, match="A bundle reads images alone"):
        medssl("export", project.folder, "--bundle", tmp_path / "bundle")


def test_each_folds_probability_of_a_case_includes_its_features(project):
    own = reporting.require_published(project).own
    by_fold = explain_case(project, 1, int(own["numbers"][3]), 1).arrays["by_fold"]
    assert by_fold[own["folds"][3]] == pytest.approx(own["corrected"][3], abs=1e-3)


def test_predict_reads_the_tables_columns_and_marks_a_case_that_lacks_something(project, tmp_path):
    new = pd.DataFrame({"case_id": list("abcd"), "age": [55, 75, None, 75]})
    file = npz(tmp_path, a=np.zeros(6), b=np.ones(6), c=np.ones(6))
    out = tmp_path / "out.csv"

    def predict(frame, *options):
        arguments = written(tmp_path, frame)
        return medssl("predict", project.folder, *arguments, "--out", out, *options).output

    assert "2 lack a value or an embedding" in predict(new, "--embeddings", file)
    young, *others = (float(row["p_malignant"]) for row in rows_of(out))
    assert young < 0.2 < 0.7 < min(others)
    assert [row["extrapolated"] for row in rows_of(out)][2:] == ["1", "1"]
    with pytest.raises(MedsslError, match="with --embeddings"):
        predict(new)
    with pytest.raises(MedsslError, match="The model reads age"):
        predict(new[["case_id"]], "--embeddings", file)
    with pytest.raises(MedsslError, match="Line 2 of the table: age is not a number"):
        predict(new.assign(age="old"), "--embeddings", file)
    with pytest.raises(MedsslError, match="trained on 6"):
        predict(new, "--embeddings", npz(tmp_path, a=np.zeros(5)))


def test_large_crops_go_fewer_to_a_batch_and_keep_their_own_rows(project, tmp_path, monkeypatch):
    arguments = (*written(tmp_path, CASES[:7]), "--embeddings", npz(tmp_path, case_id=IDS, vectors=VECTORS))
    medssl("predict", project.folder, *arguments, "--out", tmp_path / "together.csv")
    monkeypatch.setattr(predicting, "BYTES_PER_BATCH", 3 * PICTURES[0].nbytes)
    with patch.object(Model, "score", autospec=True, side_effect=Model.score) as score:
        medssl("predict", project.folder, *arguments, "--out", tmp_path / "apart.csv")
    assert sorted(len(call.args[1]) for call in score.call_args_list) == [1, 3, 3]
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "apart.csv"), pd.read_csv(tmp_path / "together.csv"), atol=1e-5
    )


def test_a_later_case_is_scored_without_an_embedding_and_the_next_run_asks_for_one(project, tmp_path):
    later = pd.DataFrame({"case_id": ["young", "old"], "age": [50, 80]})
    medssl("import", project.folder, *written(tmp_path, later, 255 - PICTURES), "--keep", "age")
    predicting.score_new_cases(project, 1)
    young, old = reporting.require_published(project).predictions().tail(2).itertuples()
    assert young.p_malignant < 0.2 < 0.8 < old.p_malignant
    assert young.extrapolated == old.extrapolated == 1
    with pytest.raises(MedsslError, match="lack 2 of the 122 cases"):
        retraining.retrain(project)


def test_what_cannot_be_learnt_from_is_refused_before_a_run_starts(project, tmp_path):
    for name, cause in (("grade", "100% of the .* and 0% of the rest"), ("sex", "of 'sex'. The columns are age")):
        with pytest.raises(MedsslError, match=cause):
            training.launch(project, RunSettings(features=(name,)))
    with pytest.raises(MedsslError, match=r"no embedding for 1 of the 120 cases.*1 of its ids match no case"):
        side_inputs.add_embeddings(project, npz(tmp_path, case_id=np.r_[["CASE-0"], IDS[1:]], vectors=VECTORS))
    with pytest.raises(MedsslError, match="copied into the project"):
        RunSettings(embeddings="../runs/1/model")
    assert training.latest_run(project).id == 1
    assert len(side_inputs.stored_embeddings(project)) == 1


def test_a_column_that_repeats_the_outcomes_is_no_feature_of_a_run_on_reads(empty, tmp_path):
    cancer = np.arange(N) // 2 % 2
    frame = CASES.assign(
        label=np.where(np.arange(N) < 80, np.array(empty.classes)[np.arange(N) % 3], ""), resected=cancer
    )
    medssl("import", empty.folder, *written(tmp_path, frame), "--keep", "resected")
    rows = "".join(f"{IDS[n]},{('benign', 'malignant')[cancer[n]]},histology\n" for n in range(30))
    medssl("import-outcomes", empty.folder, table(tmp_path, f"case_id,outcome,source\n{rows}"))
    with pytest.raises(MedsslError, match="gives the outcome of 30 of the 30"):
        training.launch(empty, RunSettings(target="reads", features=("resected",)))


def test_a_withdrawn_embedding_is_in_no_file_and_no_backup_and_a_lost_file_is_damage(project, tmp_path):
    name = embeddings.file_of(retraining.reused_settings(project).embeddings)
    case = project.database.read(cases.identities)["case-7"]
    assert VECTORS[7].tobytes() in (project.folder / name).read_bytes()
    with project.database.writing() as connection:
        erasure.withdraw(connection, case.patient)
    assert backups.back_up(project, tmp_path / "backup.zip").missing == []
    erasing.finish(project)
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        for content in (archive.read(name), (project.folder / name).read_bytes()):
            assert VECTORS[7].tobytes() not in content
            assert VECTORS[8].tobytes() in content
    assert checking.check(project).damage == []
    (project.folder / name).unlink()
    assert list(map(str, checking.check(project).damage)) == [f"{name} is missing"]


def test_every_form_of_file_gives_the_same_embeddings(tmp_path):
    vectors = np.array([[1, 2], [3, 4]], np.float32)
    save_file({"x": vectors}, tmp_path / "matrix.safetensors", {"case_id": json.dumps(["7", "8"])})
    save_file({"7": vectors[0], "8": vectors[1]}, tmp_path / "named.safetensors")
    paths = [npz(tmp_path, case_id=[7, 8], x=vectors), table(tmp_path, "Case ID,e0,e1\n7,1,2e0\n8,3,4\n")]
    for path in (*paths, *tmp_path.glob("*.safetensors")):
        assert np.array_equal(EmbeddingFile.read(path).of(["8", "9", "7"]), [[3, 4], [np.nan] * 2, [1, 2]], True)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda at: npz(at, case_id=np.array(["a"], object), x=np.ones((1, 2))), "holds Python objects"),
        (lambda at: npz(at, case_id=["a", "b"], x=[[1, 2], [3, np.nan]]), "Embedding 2 of 2 holds NaN"),
        (lambda at: npz(at, case_id=["a", "b"], x=np.ones((3, 2))), r"shapes that it has are: \(3, 2\)"),
        (lambda at: npz(at, case_id=["a", "a"], x=np.ones((2, 2))), "1 and 2 have the same case id"),
        (lambda at: npz(at, case_id=["a"], x=np.ones((1, 4097))), "1 to 4,096 dimensions"),
        (lambda at: npz(at, x=np.ones((2, 2))), "must hold case_id and a matrix"),
        (lambda at: table(at, "case_id,e0\na,1\nb,\n"), "Line 3 of the table: e0 is empty"),
        (lambda at: table(at, "case_id,e0,label\na,1,0\n"), "delete label"),
        (lambda at: table(at, "text", "vectors.safetensors"), "is damaged"),
        (lambda at: table(at, "text", "vectors.pkl"), "A pickle is never read"),
        (lambda at: at / "absent.npz", "there is no file"),
    ],
)
def test_a_bad_file_of_embeddings_is_refused_with_its_cause(tmp_path, make, cause):
    with pytest.raises(MedsslError, match=cause):
        EmbeddingFile.read(make(tmp_path))
