import pytest
from django.core.management import call_command
from django.db import connection

from notify_project.database.cluster import Cluster
from notify_project.database.url import database_settings


@pytest.fixture
def cluster(tmp_path, django_db_blocker):
    """A server of this test's own, which it may crash or set up anew."""
    server = Cluster(tmp_path / "postgres")
    server.create()
    server.start()
    usual = dict(connection.settings_dict)
    with django_db_blocker.unblock():
        connection.close()
        connection.settings_dict.update(database_settings(server.url))
        try:
            call_command("migrate", verbosity=0)
            yield server
        finally:
            connection.close()
            connection.settings_dict.update(usual)
            server.stop(immediate=True)
