"""The `petpacs` command."""

import sys
import warnings

import typer

from petpacs.cli.analyze import analyze
from petpacs.cli.backup import backup, restore
from petpacs.cli.demo import demo
from petpacs.cli.doctor import doctor
from petpacs.cli.evaluate import evaluate
from petpacs.cli.fetch import fetch
from petpacs.cli.init import init
from petpacs.cli.models import models
from petpacs.cli.segment import segment
from petpacs.cli.serve import serve
from petpacs.cli.simulate import simulate
from petpacs.cli.suv import suv
from petpacs.cli.train import train
from petpacs.cli.worker import worker
from petpacs.config.errors import PetpacsError

app = typer.Typer(
    help="FDG and PSMA tumour burden on PET/CT, from the PACS and back. For research use.",
    no_args_is_help=True,
    add_completion=False,
    # Typer's own tracebacks can print local variables, and those hold patient data.
    pretty_exceptions_enable=False,
)
_RUNNING_THE_SERVICE = (demo, init, doctor, serve, worker, fetch, backup, restore)
for command in (*_RUNNING_THE_SERVICE, analyze, suv, segment, simulate):
    app.command()(command)
app.add_typer(models, name="models")
app.add_typer(train, name="train")
app.add_typer(evaluate, name="evaluate")


def main() -> None:
    # petpacs checks the attributes that it uses. pydicom's remarks on others quote their values.
    warnings.filterwarnings("ignore", module="pydicom")
    try:
        app()
    except (PetpacsError, OSError) as error:
        typer.echo(f"petpacs: {error}", err=True)
        sys.exit(1)
