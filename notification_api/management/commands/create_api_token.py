"""The `create_api_token` command."""

from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from notification_api import tokens
from notification_api.models import ApiToken


class Command(BaseCommand):
    help = "Prints a new API token. Only its hash is stored; revoke it in the admin."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="Who or what will use it")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        token = ApiToken(name=name.strip())
        try:
            token.clean_fields(exclude=["digest", "last_used_at", "revoked_at"])
        except ValidationError as error:
            raise CommandError(f"name: {error.messages[0]}") from error
        self.stdout.write(tokens.issue(token))
