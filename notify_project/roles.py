"""The ready-made groups of staff."""

from django.contrib.auth.models import Group, Permission
from django.db import transaction


def _may(verbs: str, models: str) -> set[str]:
    return {f"{verb}_{model}" for verb in verbs.split() for model in models.split()}


_ALL = "view add change delete"
_EDITOR = _may(_ALL, "mailing template layout plan") | _may("view", "eventrule reminder run category datasource")
_SUPPORT = _may("view", "mailing template layout plan eventrule reminder run delivery event capturedmessage") | _may(
    "view", "contact category consent suppression addresscheck"
)

ROLES = {
    "Editor": _EDITOR,
    "Sender": _EDITOR | _SUPPORT | {"launch_mailing"} | _may(_ALL, "eventrule reminder contact category"),
    "Support": _SUPPORT,
    "Operator": _may("view change", "providerhealth task event setasidemessage")
    | _may(_ALL, "topic datasource")
    | _may("view add change", "suppression")
    | _may("view delete", "addresscheck accessattempt")
    | _may("view", "mailing eventrule reminder run delivery"),
}


@transaction.atomic
def create_missing() -> None:
    """A group that exists is left as staff have made it."""
    for name, codenames in ROLES.items():
        group, is_new = Group.objects.get_or_create(name=name)
        if is_new:
            group.permissions.set(Permission.objects.filter(codename__in=codenames))
