"""The command line. Exit 0: done. 1: the gate failed. 2: bad input."""

import json
import logging
import sys
from pathlib import Path
from typing import Any

import click

from calibkit.audit import shipping
from calibkit.audit.batch.batch import Batch, BatchOptions
from calibkit.audit.study import Study
from calibkit.audit.summary import summary
from calibkit.audit.topics.new_data import batch_gate, batch_summary
from calibkit.audit.verdict import stopping
from calibkit.cli import administration
from calibkit.cli.compare import compare
from calibkit.cli.gate import close_gate, gate_options, require_gate
from calibkit.cli.options import FILE, audit_options, open_study, refuse_overwriting
from calibkit.cli.push import push
from calibkit.cli.serve import serve
from calibkit.cli.translate import translate
from calibkit.core.table import Table
from calibkit.errors import InputError
from calibkit.export.export import output_columns, parse_document, verified_pipeline
from calibkit.reading.formats import read_bytes, read_table
from calibkit.reading.infer import with_outputs
from calibkit.reading.writing import whole_file, write_csv, write_whole
from calibkit.report.terminal import printable, render_text
from calibkit.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110, "show_default": True})
@click.version_option(__version__, prog_name="calibkit")
def commands() -> None:
    """From a file of predictions to a calibration verdict, conformal sets, a report and an export."""


for command in (compare, serve, push, translate, *administration.COMMANDS):
    commands.add_command(command)


@commands.command()
@click.argument("file", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print strict JSON in place of the summary.")
@click.option("--report", type=FILE, help="Write a self-contained HTML report.")
@click.option("--export", type=FILE, help="Write the fitted map and thresholds as JSON.")
@click.option("--validation-table", type=FILE, help="Write the validation table as CSV.")
@gate_options
@audit_options
def audit(
    file: Path,
    as_json: bool,
    report: Path | None,
    export: Path | None,
    validation_table: Path | None,
    gate: bool,
    strict: bool,
    **options: Any,
) -> None:
    """Audit a file of predictions and labels."""
    require_gate(gate, strict)
    refuse_overwriting([report, export, validation_table], [file, options["labels"], options["settings"]])
    study = open_study(file, options, with_hash=report is not None)
    text = _json(summary(study)) if as_json else _readable(study)
    if export:
        shipping.export(study).save(export)
    if report:
        # Imported here, as in the other commands, because plotly is slow to load and --json does not need it.
        from calibkit.report.document import full_report
        from calibkit.report.html import render_report

        write_whole(report, render_report(full_report(study)).encode())
    if validation_table:
        from calibkit.report.sections.validation import validation_csv

        write_whole(validation_table, validation_csv(study))
    click.echo(text)
    if gate:
        close_gate([each.code for each in stopping(study, strict)])


@commands.command()
@click.argument("export", type=FILE)
@click.argument("file", type=FILE)
@click.option("-o", "--output", type=FILE, help="Write the CSV here, in place of standard output.")
@click.option("--sheet", help="The sheet to read, in a workbook with several.")
def apply(export: Path, file: Path, output: Path | None, sheet: str | None) -> None:
    """Add calibrated probabilities and sets, or intervals, to new rows. They need no labels."""
    refuse_overwriting([output], [export])
    pipeline, table = verified_pipeline(parse_document(read_bytes(export))), read_table(file, sheet)
    table = with_outputs(table, pipeline.roles)
    _write_rows(table, pipeline.apply(table), output)
    for notice in filter(None, [*table.notices, pipeline.unseen_groups(table)]):
        click.echo(printable(notice), err=True)


@commands.command()
@click.argument("file", type=FILE)
@click.argument("batch", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print strict JSON in place of the summary.")
@click.option("-o", "--output", type=FILE, help="Write the batch's rows with their answers, as CSV.")
@click.option(
    "--weights",
    metavar="COL|auto",
    help="Reweight the calibration rows: by a column of both files, or by a classifier.",
)
@click.option(
    "--outliers", metavar="COL|auto", help="Flag outliers: by an anomaly score in both files, or by a detector."
)
@click.option(
    "--feature",
    "features",
    metavar="COL",
    multiple=True,
    help="A column to compare and learn from. Default: all shared ones.",
)
@click.option("--fdr", type=float, default=BatchOptions.fdr, help="The share of outlier flags that may be false.")
@gate_options
@audit_options
def check(
    file: Path, batch: Path, as_json: bool, output: Path | None, gate: bool, strict: bool, **options: Any
) -> None:
    """Check whether the audit of FILE still holds on a later BATCH."""
    require_gate(gate, strict)
    refuse_overwriting([output], [file])
    chosen = BatchOptions(*(options.pop(name) for name in ("weights", "outliers", "features", "fdr")))
    checked = Batch(open_study(file, options), read_table(batch), chosen)
    if as_json:
        text = _json(batch_summary(checked))
    else:
        from calibkit.report.sections.batch import batch_section

        text = render_text([batch_section(checked)])
    if output:
        _write_rows(checked.table, checked.columns(), output)
    click.echo(text)
    if gate:
        close_gate([each.code for each in batch_gate(checked, strict)])


def main() -> None:
    try:
        commands()
    except InputError as error:
        click.echo(printable(str(error)), err=True)
        sys.exit(2)
    except Exception:
        # Python's own exit code, 1, would read as a failed gate.
        logging.getLogger(__name__).exception("calibkit met an error of its own. Please report it with this trace.")
        sys.exit(3)


def _json(document: Any) -> str:
    return json.dumps(document, indent=2, allow_nan=False)


def _readable(study: Study) -> str:
    from calibkit.report.sections.data import reading_section
    from calibkit.report.sections.summary import plain_section

    return render_text([reading_section(study.data), plain_section(study)])


def _write_rows(table: Table, added: dict[str, Any], output: Path | None) -> None:
    columns, headers = output_columns(table, added)
    if output is None:
        write_csv(sys.stdout.buffer, columns, headers)
        return
    with whole_file(output) as file:
        write_csv(file, columns, headers)
