from django.db import migrations, models

import task_queue.clock


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.RunSQL(
            "CREATE FUNCTION queue_now() RETURNS timestamptz LANGUAGE sql STABLE AS 'SELECT statement_timestamp()'",
            "DROP FUNCTION queue_now()",
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("role", models.TextField()),
                ("at", models.DateTimeField()),
                ("alive_until", models.DateTimeField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "rank",
                    models.SmallIntegerField(
                        choices=[(0, "High"), (1, "Normal"), (2, "Low")], db_default=1, verbose_name="priority"
                    ),
                ),
                ("due_at", models.DateTimeField(db_default=task_queue.clock.QueueNow(), verbose_name="due")),
                ("attempts", models.SmallIntegerField(db_default=0, verbose_name="attempts")),
                ("lease", models.IntegerField(db_default=0, help_text="Rises with each claim. Every write names it.")),
                ("lease_expires_at", models.DateTimeField(blank=True, null=True)),
                (
                    "rescues",
                    models.SmallIntegerField(
                        db_default=0, help_text="How often a worker stopped while it held this.", verbose_name="rescues"
                    ),
                ),
                (
                    "crashes",
                    models.SmallIntegerField(
                        db_default=0, help_text="How often a worker stopped while running only this."
                    ),
                ),
                ("created_at", models.DateTimeField(db_default=task_queue.clock.QueueNow(), verbose_name="created")),
                ("finished_at", models.DateTimeField(blank=True, null=True, verbose_name="ended")),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                ("payload", models.JSONField(verbose_name="payload")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        db_default="waiting",
                        max_length=10,
                        verbose_name="state",
                    ),
                ),
                ("error", models.TextField(blank=True, db_default="")),
            ],
            options={
                "verbose_name": "task",
                "verbose_name_plural": "tasks",
                "indexes": [
                    models.Index(
                        condition=models.Q(("state", "waiting")), fields=["rank", "due_at"], name="task_waiting"
                    ),
                    models.Index(
                        condition=models.Q(("state", "running")), fields=["lease_expires_at"], name="task_running"
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(
                                ("finished_at__isnull", True), ("lease_expires_at__isnull", True), ("state", "waiting")
                            ),
                            models.Q(
                                ("finished_at__isnull", True), ("lease_expires_at__isnull", False), ("state", "running")
                            ),
                            models.Q(
                                ("finished_at__isnull", False),
                                ("lease_expires_at__isnull", True),
                                ("state__in", ["done", "failed"]),
                            ),
                            _connector="OR",
                        ),
                        name="task_state_fits_times",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Timing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("result", models.CharField(max_length=10)),
                ("bucket", models.FloatField()),
                ("runs", models.BigIntegerField()),
                ("seconds", models.FloatField()),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("name", "result", "bucket"), name="one_timing")],
            },
        ),
        # Autovacuum's default waits until a fifth of a table is dead, and claims would wade through all of that.
        migrations.RunSQL(
            "ALTER TABLE task_queue_task SET (autovacuum_vacuum_scale_factor = 0.005, autovacuum_vacuum_threshold = 1000,"
            " autovacuum_analyze_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 1000, vacuum_truncate = false)",
            migrations.RunSQL.noop,
        ),
    ]
