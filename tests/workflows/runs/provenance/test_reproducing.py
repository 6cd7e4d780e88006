"""A report's command repeats its run, and its digest tells whether the data are the same."""

import contextlib
import shlex
from dataclasses import fields, replace

import numpy as np
import pytest

from medssl.cli import runs as run_commands
from medssl.learning.settings import RunSettings
from medssl.stats.merging import Merge
from medssl.stats.rates.population import Rates
from medssl.stats.rates.presets import read_rates
from medssl.store import cases, runs
from medssl.workflows.runs.provenance.command import command_of
from medssl.workflows.runs.provenance.digest import data_digest
from medssl.workflows.runs.reads import Reads
from medssl.workflows.runs.snapshot import Snapshot
from medssl.workflows.runs.timeline import Timeline
from support.commands import CLASSES, medssl, report_of, table
from support.simulated_readers import Simulated


def run_in(folder, command):
    program, *arguments = shlex.split(command)
    assert program == "medssl"
    with contextlib.chdir(folder):
        medssl(*arguments)


@pytest.mark.heavy
def test_the_printed_command_gives_the_same_digest_and_estimates_in_a_restored_backup(labelled, tmp_path):
    rng = np.random.default_rng(0)
    rows = [f"{name},{rng.normal()},{rng.normal()}" for name in labelled.database.read(cases.identities)]
    vectors = table(tmp_path, "\n".join(["case_id,a,b", *rows]))
    merge = "benign+indeterminate=not o'clock"
    medssl(
        "train",
        labelled.folder,
        "--steps",
        5,
        "--seed",
        3,
        "--device",
        "cpu",
        "--merge",
        merge,
        "--embeddings",
        vectors,
    )
    first = report_of(labelled.folder)
    medssl("backup", labelled.folder, tmp_path / "backup.zip")
    medssl("restore", tmp_path / "backup.zip", tmp_path / "restored")
    run_in(tmp_path / "restored", first["command"])
    again = report_of(tmp_path / "restored")
    assert (again["run"], len(again["data_digest"])) == (2, 64)
    for key in ("command", "data_digest", "settings", "estimates", "quality", "study"):
        assert again[key] == first[key]
    network = first["study"]["network"]
    assert (network["first"]["steps"], network["image_shape"], network["field_mm"]) == (5, [1, 64, 64], 48)


def test_every_setting_comes_back_from_its_command(empty, monkeypatch):
    asked = []
    monkeypatch.setattr(run_commands, "train_here", lambda _, settings: asked.append(settings))
    plain = Merge.of({}, CLASSES)
    merge = Merge.parse("benign+indeterminate=low $risk", CLASSES)
    everything = RunSettings(
        target="reads",
        method="ssl",
        unsupervised="entropy",
        phi="mle",
        merge=merge.groups,
        rates=Rates.parse("malignant=0.001-15.3%", merge.classes),
        chosen_by=("age", "site"),
        all_labelled=("malignant", "low $risk"),
        threshold_power=0.5,
        phi_prior=(2.0, 3.5),
        network="cnn",
        weights=str(empty.folder.resolve() / "weights" / "my own.safetensors"),
        features=("age", "sex"),
        steps=7,
        seed=9,
        device="cuda:1",
    )
    examples = [
        (RunSettings(), plain),
        (everything, merge),
        (RunSettings(rates=read_rates("lidc", plain, "suspicion")), plain),
        (RunSettings(scores=("a", "b", "c")), plain),
    ]
    commands = [command_of(settings.to_json(), own, "suspicion", empty.folder) for settings, own in examples]
    for command in commands:
        run_in(empty.folder, command)
    assert asked == [settings for settings, _ in examples]
    assert commands[0] == "medssl train ."
    assert str(empty.folder) not in commands[1]
    varied = {name for each in asked for name, value in vars(each).items() if value != getattr(asked[0], name)}
    assert {each.name for each in fields(RunSettings)} - varied == {"left_out", "embeddings"}


def test_the_digest_changes_with_each_thing_that_a_run_learns_from(tmp_path):
    world = Simulated.create(tmp_path)
    world.add(40, (0.5, 0.5), lambda n: {"age": n})
    world.read("ann", 15)
    with world.project.database.reading() as connection:
        position = runs.Position.now(connection)
        snapshot = Snapshot.take(connection, Merge.of({}, world.project.classes), position)
        design = Timeline.read(connection, world.project, snapshot, position.last_event).design
    pool = snapshot.pool

    def digest(snapshot=snapshot, design=design, embeddings=None, weights=None):
        return data_digest(snapshot, design, embeddings, weights)

    def with_case(**changes):
        return digest(replace(snapshot, cases=[replace(snapshot.cases[0], **changes), *snapshot.cases[1:]]))

    found = [
        digest(),
        with_case(crop_digest="another"),
        with_case(kept={"age": 99}),
        digest(replace(snapshot, pool=replace(pool, patients=pool.patients // 2))),
        digest(replace(snapshot, pool=replace(pool, labels=np.where(pool.labelled, 1 - pool.labels, pool.labels)))),
        digest(replace(snapshot, reads=Reads(["benign"] * 40))),
        digest(design=replace(design, strata=design.strata + 2)),
        digest(design=replace(design, queue=replace(design.queue, drawn=~design.queue.drawn))),
        digest(design=replace(design, rounds=(design.queue,))),
        *(digest(embeddings=np.full((40, 2), value)) for value in (0.1, 0.2)),
        *(digest(weights=str(table(tmp_path, content))) for content in "ab"),
    ]
    assert len(set(found)) == len(found)
    assert with_case(crop_file="moved", case_id="renamed") == found[0]
