"""Renders one run's message for one user."""

import functools

from mailings.models import TemplateVersion
from mailings.rendering import CompiledEmail
from notification_api.models import Run
from recipients.directory import Profile
from transports.base import Message
from workers.jobs import Job


class Composer:
    def __init__(self, run: Run, version: TemplateVersion) -> None:
        self._key = run.key.hex
        self._values = {**run.context, "title": run.title}
        self._content = version.content

    @functools.cached_property
    def _email(self) -> CompiledEmail:
        return CompiledEmail(self._content["subject"], self._content["body_text"], self._content["body_html"])

    def compose(self, job: Job, profile: Profile) -> Message:
        """Raises TemplateError."""
        rendered = self._email.render({**self._values, "user": profile.template_data()})
        return Message(
            delivery_id=job.lease.id,
            key=f"{job.lease.id}-{self._key}",
            channel=job.channel,
            user_id=job.user_id,
            to=job.address,
            to_name=profile.name,
            subject=rendered.subject,
            text=rendered.text,
            html=rendered.html,
        )


def load_composer(run_pk: int, version_pk: int) -> Composer:
    return Composer(Run.objects.get(pk=run_pk), TemplateVersion.objects.get(pk=version_pk))
