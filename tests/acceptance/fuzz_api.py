"""`make fuzz`: schemathesis against the demo, whose messages are only captured. `make test` leaves this file out."""

import json
import os
import subprocess
from contextlib import closing

import requests

from tests.support.installation import Installation
from tests.support.working import eventually

CHECKS = "not_a_server_error,response_schema_conformance,content_type_conformance,ignored_auth"

# With ids that exist, requests get past the 404s and the first 400s.
LISTS = ["templates", "layouts", "plans", "mailings", "event-rules", "reminders", "deliveries"]
FIELDS = {"body.template": "templates", "body.layout": "layouts", "body.plan": "plans", "path.mailing_id": "mailings"}


def real_ids(url, token):
    """Schemathesis's settings."""
    lines = [
        "[parameters]",
        *(f'"{field}" = {{dictionary = "{name}", probability = 0.9}}' for field, name in FIELDS.items()),
    ]
    for name in LISTS:
        answer = requests.get(f"{url}/api/v1/{name}/", headers={"Authorization": f"Bearer {token}"}, timeout=30)
        lines += [
            f"[dictionaries.{name}]\nvalues = {json.dumps([each['id'] for each in answer.json()['results']])}",
            f'[[operations]]\ninclude-path-regex = "/{name}/.id"\nexclude-method = "DELETE"',
            f'parameters = {{"path.id" = {{dictionary = "{name}", probability = 0.9}}}}',
        ]
    return "\n".join(lines)


def test_no_request_gets_a_server_error_and_answers_fit_the_schema(tmp_path):
    with closing(Installation(tmp_path)) as notify:
        up = notify.up("--demo")
        token = notify.run("create_api_token", "fuzz", NOTIFY_DEMO="1").stdout.strip()
        eventually(lambda: "The run is done" in up.output)
        (tmp_path / "schemathesis.toml").write_text(real_ids(up.url, token))
        command = [
            *(os.environ["SCHEMATHESIS"], "run", f"{up.url}/api/schema/", f"--header=Authorization: Bearer {token}"),
            *(f"--checks={CHECKS}", f"--seed={os.environ['FUZZ_SEED']}", "--continue-on-failure", "--no-shrink"),
            *("--max-examples=50", "--request-timeout=30", "--suppress-health-check=all"),
        ]
        assert subprocess.run(command, cwd=tmp_path).returncode == 0
        assert "Traceback" not in up.output
