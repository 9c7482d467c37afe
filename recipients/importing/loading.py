"""Reads a whole file, judges every row, and only then writes: all in one transaction, in flat memory."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import IO, Any

import msgspec
from django.db import transaction
from django.utils.translation import gettext as _

from recipients.importing import columns, sql
from recipients.importing.options import Options
from recipients.importing.rows import BadRow, RowReader
from recipients.importing.sheets import Sheet, open_sheet
from recipients.models import Category
from task_queue import db

STAGED_AT_ONCE = 5000
STAGED_BYTES = 4 * 2**20
WRITTEN_AT_ONCE = 100_000
MAX_LISTED = 1000
SAMPLE = 5

Progress = Callable[[int], None]  # Takes a percentage.


@dataclass
class Report:
    fields: list[str] = field(default_factory=list)
    attributes: list[str] = field(default_factory=list)
    new_categories: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    sample: list[dict[str, Any]] = field(default_factory=list)
    created: int = 0
    updated: int = 0
    repeated: int = 0
    bad: int = 0
    repeated_rows: list[tuple[int, int]] = field(default_factory=list)  # Each with the line that it repeats.
    bad_rows: list[tuple[int, str]] = field(default_factory=list)
    is_written: bool = False


@transaction.atomic
def load(file: IO[bytes], options: Options, *, write: bool, progress: Progress = lambda percent: None) -> Report:
    """Writes nothing if a row is bad, unless the options skip those. Raises BadFile."""
    options.check()
    sheet = open_sheet(file, options.encoding)
    db.execute(sql.BEGIN)
    reading = 45 if write else 90
    report, last_line = _stage(sheet, options, lambda: progress(int(reading * sheet.share_read())))
    if write:
        db.execute(sql.LOCK)
    _judge(report)
    if not write or (report.bad and not options.skip_bad):
        transaction.set_rollback(True)
        return report
    Category.objects.bulk_create([Category(name=name) for name in report.new_categories], ignore_conflicts=True)
    for after in range(0, last_line, WRITTEN_AT_ONCE):
        progress(55 + 45 * after // last_line)
        for statement, count in ((sql.UPDATE, report.updated), (sql.CREATE, report.created)):
            if count:
                db.execute(statement, after=after, to=after + WRITTEN_AT_ONCE)
    db.execute(sql.END)
    report.is_written = True
    return report


def _stage(sheet: Sheet, options: Options, tick: Callable[[], None]) -> tuple[Report, int]:
    found = columns.read(sheet.header)
    reader = RowReader(found, len(sheet.header), options, list(Category.objects.values_list("name", flat=True)))
    report = Report(
        list(found.fields), list(found.attributes), reader.new_categories, [sheet.note] if sheet.note else []
    )
    batch, line, has_unnamed = _Batch(tick), 0, False
    for line, cells in sheet.rows():
        try:
            fields = reader.read(cells) if cells != sheet.header else None
        except BadRow as error:
            report.bad += 1
            if report.bad <= MAX_LISTED:
                report.bad_rows.append((line, str(error)))
            continue
        if fields:
            fields["line"] = line
            batch.add(fields)
            has_unnamed = has_unnamed or any(cells[place].strip() for place in found.unnamed if place < len(cells))
            if len(report.sample) < SAMPLE:
                report.sample.append(fields)
    batch.flush()
    if reader.met_ambiguous_date and len(reader.date_orders) == 1:  # Other dates in the file settle it.
        db.execute("TRUNCATE staged")
        return _stage(sheet, replace(options, date_order=reader.date_orders.pop()), tick)
    if has_unnamed:
        report.notes.append(_("A column with no name in the header was left out."))
    return report, line


class _Batch:
    def __init__(self, tick: Callable[[], None]) -> None:
        self._tick = tick
        self._json, self._count = bytearray(), 0
        self._encoder = msgspec.json.Encoder()

    def add(self, fields: dict[str, Any]) -> None:
        self._json += b","
        self._encoder.encode_into(fields, self._json, -1)
        self._count += 1
        if self._count >= STAGED_AT_ONCE or len(self._json) > STAGED_BYTES:
            self.flush()

    def flush(self) -> None:
        db.execute(sql.STAGE, rows=f"[{self._json[1:].decode()}]")
        self._json, self._count = bytearray(), 0
        self._tick()


def _judge(report: Report) -> None:
    db.execute(sql.RESOLVE)
    for verdict, count in db.rows(sql.COUNT):
        setattr(report, verdict, getattr(report, verdict) + count)
    report.repeated_rows = [row[:2] for row in db.rows(sql.EXAMPLES, verdict="repeated", limit=MAX_LISTED)]
    for line, _repeats, owner in db.rows(sql.EXAMPLES, verdict="bad", limit=MAX_LISTED):
        taken = _("The contact with the id %(id)s already has this email address.") % {"id": owner}
        report.bad_rows.append((line, taken if owner else _("Several contacts have this phone number. Give an id.")))
    report.bad_rows = sorted(report.bad_rows)[:MAX_LISTED]
