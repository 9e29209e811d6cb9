"""Gets what an nnU-Net folder does not say: from flags, or from a person at a terminal."""

import sys
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError
from typer import BadParameter, echo, prompt

from petpacs.config.errors import RefusedError
from petpacs.worker.segmentation.installation.description import Answers, Question, open_questions


def answers_from_flags(**flags: object) -> Answers:
    try:
        return Answers.model_validate(flags)
    except ValidationError as error:
        field = str(error.errors()[0]["loc"][0])
        raise BadParameter(_fault(error), param_hint=_flag(field)) from None


def completed(answers: Answers, folder: Path, mirror_axes: Sequence[int]) -> Answers:
    """One answer may raise another question."""
    while questions := open_questions(folder, answers, mirror_axes):
        if not sys.stdin.isatty():
            listed = "".join(f"\n  {_with_flag(question)}" for question in questions)
            raise RefusedError(
                "The model's folder does not say all that is needed to run it.",
                f"Run this at a terminal, or answer with options:{listed}",
            )
        answers = _asked(questions[0], answers)
    return answers


def _asked(question: Question, answers: Answers) -> Answers:
    echo(question.text)
    while True:
        reply = prompt(_flag(question.field), default=question.suggestion).strip()
        try:
            given = answers.model_dump(exclude_none=True) | {question.field: reply}
            return Answers.model_validate(given)
        except ValidationError as error:
            echo(_fault(error))


def _with_flag(question: Question) -> str:
    likely = f" Perhaps {question.suggestion}." if question.suggestion else ""
    return f"{_flag(question.field)}: {question.text}{likely}"


def _flag(field: str) -> str:
    return "--tracer" if field == "tracers" else f"--{field.replace('_', '-')}"


def _fault(error: ValidationError) -> str:
    first = error.errors()[0]
    expected = {
        "orientation": "Give L or R, then P or A, then S or I",
        "threshold": "Give a SUV above 0, such as 2.5, or 'liver'",
        "name": "Give up to 60 letters, digits, dots, dashes and underscores",
    }
    field = str(first["loc"][0]).replace("version", "name")
    return f"{first['input']!r} will not do. {expected.get(field, first['msg'])}."
