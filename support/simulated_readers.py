"""Projects read by simulated readers through the real workflows, with a simulated network's scores."""

from dataclasses import dataclass, field

import numpy as np

from medssl.imaging.crop import Crop
from medssl.learning.crossfit import Fit
from medssl.learning.folds import feasible_rates
from medssl.learning.settings import RunSettings
from medssl.learning.stages import Stage
from medssl.stats.findings import weigh_evidence
from medssl.stats.selection.regions import Support
from medssl.stats.selection.statements import Statement
from medssl.store import log, runs
from medssl.store.folder.results import ResultFolder
from medssl.store.project import Project
from medssl.store.schema import queue
from medssl.store.schema import runs as run_table
from medssl.workflows.importing import case_import
from medssl.workflows.reading import reading
from medssl.workflows.reading.answers import Answer
from medssl.workflows.runs import reporting, training
from medssl.workflows.runs.inputs.metadata import covariates_of
from medssl.workflows.runs.publishing import write_result
from medssl.workflows.runs.training_data import TrainingData

ANSWERS = ("benign", "malignant", "not a nodule")


class NoNetworks:
    """A stand-in for an ensemble, where nothing was trained."""

    def to_arrays(self):
        """Return nothing to save."""
        return {}, {}


@dataclass
class Simulated:
    """A project, with each case's true class and simulated logits."""

    project: Project
    rng: np.random.Generator
    truth: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    logits: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))

    @classmethod
    def create(cls, folder, seed=0):
        """Start an empty project of two classes."""
        return cls(Project.create(folder / "simulated", ANSWERS[:2], double_read=0), np.random.default_rng(seed))

    def add(self, n_cases, shares, kept=lambda _: {}):
        """Import cases with these prevalences. `kept` gives the n-th case's metadata."""
        first = len(self.truth)
        truth = self.rng.choice(len(shares), n_cases, p=shares)
        self.truth = np.r_[self.truth, truth]
        self.logits = np.r_[self.logits, self.rng.normal(size=(n_cases, 3)) + 1.6 * np.eye(3)[truth]]
        crop = Crop.plain(np.zeros((1, 4, 4, 1), np.uint8))
        case_import.add_cases(
            self.project, [case_import.Incoming(f"c{first + n}", None, crop, kept=kept(n)) for n in range(n_cases)]
        )
        # An import shuffles the queue without a seed.
        with self.project.database.writing() as connection:
            for number in range(first + 1, first + n_cases + 1):
                connection.execute(queue.update().filter_by(case=number), {"place": self.rng.random()})

    def read(self, reader, n_shown, chances=(1, 1, 1)):
        """Answer each class with its chance, and skip otherwise. Returns the showings."""
        desk = reading.ReaderSession(reader, "tab")
        shown = []
        showing = reading.begin(self.project, desk).showing
        while showing and len(shown) < n_shown:
            shown.append(showing)
            k = self.truth[showing.case.id - 1]
            choice = {"label": ANSWERS[k]} if self.rng.random() < chances[k] else {"reason": "Not sure"}
            answer = Answer(operation=showing.id, case=showing.case.id, seconds=1, **choice)
            showing = reading.submit(self.project, desk, answer).showing
        reading.leave(self.project, desk)
        return shown

    def label(self, reader, chances, route="import", among=True):
        """Pick cases by their class. Returns the mask of those picked."""
        picked = among & (self.rng.random(len(self.truth)) < np.array(chances)[self.truth])
        labels = {row + 1: ANSWERS[self.truth[row]] for row in np.flatnonzero(picked).tolist()}
        events = [
            log.Event(
                operation=f"{reader}-{case}",
                case=case,
                action=log.action_for(label),
                reader=reader,
                route=route,
                label=label,
            )
            for case, label in labels.items()
        ]
        with self.project.database.writing() as connection:
            log.append(connection, events)
        return picked

    def publish(self, **options):
        """Everything that a run does but train."""
        project = self.project
        settings = RunSettings(**options)
        material = TrainingData.gather(project, training.begin_here(project, settings))
        pool = material.snapshot.pool
        logits = self.logits[material.snapshot.numbers - 1, : pool.n_classes]
        covariates = covariates_of(material.snapshot, settings.chosen_by)
        covariates = covariates.with_measured({"noise": self.rng.normal(size=pool.n_cases)})
        findings = weigh_evidence(
            logits,
            pool,
            covariates,
            design=material.timeline.design,
            statement=Statement.of(settings.chosen_by, settings.all_labelled, project.classes),
            rates=feasible_rates(pool, project.classes, settings),
        )
        support = Support(covariates.matrix, findings.fit.extrapolated, hounsfield=False)
        stage = Stage("supervised", NoNetworks(), logits, findings.primary.phi)
        folder = ResultFolder.create(project, material.run.id, "final")
        write_result(
            folder,
            material,
            Fit(stage, stage, findings, covariates, support, pool.patients % 5, "CPU", "none"),
            seconds=0,
            provisional=False,
        )
        with project.database.writing() as connection:
            connection.execute(
                run_table.update().filter_by(id=material.run.id), {"status": "finished", "result": folder.name}
            )
            run = runs.get(connection, material.run.id)
        return reporting.result_of(project, run)

    @property
    def share(self):
        """Return the true prevalence of malignancy among the real cases."""
        return (self.truth == 1).sum() / (self.truth < 2).sum()

    def holds_the_truth(self, report):
        """Say whether the report's interval holds that prevalence."""
        return report.prevalence["malignant"].low <= self.share <= report.prevalence["malignant"].high
