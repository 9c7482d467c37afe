"""Makes the rows that tests start from, and reads back what became of them."""

import uuid

from mailings.models import Mailing, Template
from notification_api import reports, runs
from notification_api.chunks import Terms, accept_chunks
from recipients.models import Category, Contact


def make_template(**fields):
    defaults = {"name": "Greeting", "subject": "Hello, {{ user.name }}", "body_text": "You are user {{ user.id }}."}
    return Template.objects.create(**defaults | fields)


def make_mailing(**fields):
    """Pending, and immediate unless it has a time."""
    defaults = {
        "title": "News",
        "status": "Pending",
        "type_mailing": "To scheduled send" if "scheduled_datetime" in fields else "To immediate send",
        "template": fields.get("template") or make_template(),
        "context": {"user_categories": ["all"]},
    }
    mailing = Mailing.objects.create(**defaults | fields)
    mailing.refresh_from_db()
    return mailing


def make_contacts(count, start=1, **fields):
    """Returns their ids. Contact 7 is "User 7", user7@example.com."""
    for name in fields.get("categories", []):
        Category.objects.get_or_create(name=name)
    contacts = [
        Contact(**{"id": str(n), "name": f"User {n}", "email": f"user{n}@example.com"} | fields)
        for n in range(start, start + count)
    ]
    return [contact.id for contact in Contact.objects.bulk_create(contacts)]


def make_run(user_ids, **fields):
    defaults = {
        "mailing_id": uuid.uuid4(),
        "total_chunk": 1,
        "title": "News",
        "is_promo": True,
        "priority": "normal",
        "template": fields.get("template") or make_template(),
        "context": {},
    }
    return accept_chunks(Terms(**defaults | fields), [(1, user_ids)]).run


def status_of(row):
    row.refresh_from_db()
    return row.status


def report_of(source):
    """For a run, or a mailing's latest."""
    source.refresh_from_db()
    return reports.report(runs.find(source.pk) if isinstance(source, Mailing) else source)


def outcomes_of(source):
    return {outcome: count for outcome, count in report_of(source).progress.outcomes.items() if count}


def reasons_of(source):
    return report_of(source).progress.reasons
