"""Measures how well presets find a collection's own marks, from damaged copies or from labelled queries."""

from logoseek.evaluation.damage import DAMAGES
from logoseek.evaluation.experiments import Trial, run_experiments
from logoseek.evaluation.labelled import Retrieval, read_labels, run_labelled

__all__ = ["DAMAGES", "Retrieval", "Trial", "read_labels", "run_experiments", "run_labelled"]
