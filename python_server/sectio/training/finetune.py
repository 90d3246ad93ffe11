"""Fine-tunes a bundled model on examples that a caller holds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sectio.models.card import Task
from sectio.models.devices import choose_device
from sectio.progress import Progress, ignore_progress
from sectio.training.comparison import Comparison
from sectio.training.examples import Example
from sectio.training.findings import Findings
from sectio.training.lessons import lesson_of_examples
from sectio.training.plan import BUNDLED_MODELS, Plan
from sectio.training.teaching import teach
from sectio.training.workspace import check_free


def fine_tune(
    task: Task, examples: Sequence[Example], out: Path, minutes: float, progress: Progress = ignore_progress
) -> Comparison:
    """Writes the model to `out`, or resumes the same run there. Bad examples raise `SectioError` before training."""
    check_free(out)
    plan, device, findings = Plan(BUNDLED_MODELS[task], minutes=minutes), choose_device("auto"), Findings()
    lesson = lesson_of_examples(task, examples, plan, device, findings, progress)
    comparison = teach(lesson, plan, out, device, findings.notices, progress, findings.notices.append)
    return replace(comparison, report="\n".join([comparison.report, "", *findings.notices]))
