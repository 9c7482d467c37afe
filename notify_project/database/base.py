"""Django's backend for the embedded database: PostgreSQL's own, but it starts the server when a connection needs it."""

from typing import Any

import psycopg2
from django.db.backends.postgresql import base

from notify_project.database.cluster import Cluster
from notify_project.database.programs import ClusterError


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        cluster = Cluster(self.settings_dict["CLUSTER"])
        try:
            # Creating one here would let a cron job that lost its environment succeed on an empty database.
            if not cluster.exists():
                raise ClusterError(
                    f"DATABASE_URL is unset, and there is no embedded database in {cluster.folder}. Set DATABASE_URL "
                    "or NOTIFY_HOME, create the database with `up` or `migrate`, or reach a demo with NOTIFY_DEMO=1."
                )
            cluster.start()
        except ClusterError as error:
            raise psycopg2.OperationalError(str(error)) from error
        return super().get_new_connection(conn_params)
