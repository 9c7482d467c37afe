"""`make fuzz`: schemathesis against the demo, whose messages are only captured. `make test` leaves this file out."""

import os
import subprocess
from contextlib import closing

from tests.support.installation import Installation

CHECKS = "not_a_server_error,response_schema_conformance,content_type_conformance,ignored_auth"


def test_no_request_gets_a_server_error_and_answers_fit_the_schema(tmp_path):
    with closing(Installation(tmp_path)) as notify:
        up = notify.up("--demo")
        token = notify.run("create_api_token", "fuzz", NOTIFY_DEMO="1").stdout.strip()
        command = [
            *(os.environ["SCHEMATHESIS"], "run", f"{up.url}/api/schema/", f"--header=Authorization: Bearer {token}"),
            *(f"--checks={CHECKS}", f"--seed={os.environ['FUZZ_SEED']}", "--continue-on-failure", "--no-shrink"),
            *("--max-examples=50", "--workers=2", "--request-timeout=30", "--suppress-health-check=all"),
        ]
        assert subprocess.run(command, cwd=tmp_path).returncode == 0, up.output[-20_000:]
        assert "Traceback" not in up.output
